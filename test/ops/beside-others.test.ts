// The operations with graphs, streams, leases, limits and the trace.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { memoryStats, record, Stream, setMemoryLimit, struct, synchronize, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { refusal, thrownBy } from '../support/expect.js';
import { signal } from '../support/signals.js';
import { holdInWorker, spawn } from '../support/threads.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

describe.each(allDevices)('on %s', (device) => {
  test('a graph follows the values and the length of its source', () => {
    const v = ints([3, 1, 2], device);
    let [sorted, total, best] = [];
    const graph = record(device, () => {
      sorted = ops.sort(v);
      total = ops.sum(ops.scan(sorted));
      best = ops.gather(v, ops.topK(v, 2).indices, { outOfRange: 'skip' });
    });
    graph.run();
    expect([sorted, total, best].map(contents)).toEqual([[1, 2, 3], [10n], [3, 2]]);
    v.append(range(4, 40_001).reverse());
    graph.run({ times: 2 });
    expect([sorted, total, best].map(contents)).toEqual([range(1, 40_001), [10667466680000n], [40_000, 39_999]]);
  });

  test('a graph that cannot follow a length is refused, and its results stay', () => {
    const out = ints([0, 0]);
    for (const last of [(v) => ops.scan(v, { out }), (v) => ops.sort(v, { axis: 0 })]) {
      const v = ints([3, 1], device);
      let sorted = v;
      const graph = record(device, () => {
        sorted = ops.sort(v);
        last(sorted);
      });
      graph.run();
      for (const length of [9, 1]) {
        v.resize(length);
        expect(() => graph.run()).toThrow(refusal('LENGTH'));
        expect(contents(sorted)).toEqual([1, 3]);
      }
    }
  });

  test('what waits cannot be recorded', () => {
    const v = ints([0], device);
    for (const call of [
      () => ops.nonzero(v),
      () => ops.select(v, v),
      () => ops.gather(v, v),
      () => ops.scatter(v, v, v),
    ])
      expect(thrownBy(() => record(device, call))).toEqual(refusal('ARGUMENT'));
  });

  test('a stream implies its device', () => {
    const stream = new Stream(device);
    const v = ints([2, 0, 1]);
    const results = [ops.sort(v, { stream }), ops.nonzero(v, { stream }), ops.gather(v, v, { stream })];
    stream.dispose();
    expect(results.map((result) => result.validOn())).toEqual([[device], [device], [device]]);
    expect(results.map(contents)).toEqual([
      [0, 1, 2],
      [0, 2],
      [1, 2, 0],
    ]);
  });

  test('a call waits for a writer, and one that gives up changes nothing', async () => {
    const [v, out] = [ints([2, 0, 1], device), ints([7, 7, 7], device)];
    const holder = await holdInWorker(v, 'write');
    expect(thrownBy(() => ops.sort(v, { out, timeoutMs: 1 }))).toEqual(refusal('TIMEOUT'));
    await expect(ops.selectAsync(v, v, { out, signal: AbortSignal.timeout(1) })).rejects.toThrow();
    expect(contents(out)).toEqual([7, 7, 7]);
    const sorted = ops.sortAsync(v);
    await holder.release();
    expect(contents(await sorted)).toEqual([0, 1, 2]);
  });

  test('select sees one state of a mask that another thread keeps changing', async () => {
    const [v, mask, stop, started] = [
      counting(40_000, device),
      UVec.zeros('uint8', 40_000, { device }),
      signal(),
      signal(),
    ];
    const writer = spawn(
      ({ UVec, raise }, { handle, stop, started, device }) => {
        const own = UVec.attach(handle);
        raise(started);
        for (let turn = 0; Atomics.load(stop, 0) === 0; turn++) own.view(20_000).fill(turn % 2, { device });
      },
      { handle: mask.share(), stop, started, device },
    );
    mask.view(0, 20_000).fill(1);
    await writer.until(started);
    // A device that spills counts first.
    setMemoryLimit(device, 2 ** 33, { spill: true });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    for (let run = 0; run < 100; run++) {
      const kept = ops.select(v, mask, { device });
      expect([20_000, 40_000]).toContain(kept.length);
      expect(kept.equals(v.view(0, kept.length))).toBe(true);
      kept.dispose();
    }
    Atomics.store(stop, 0, 1);
    await writer.result;
  });

  test('the parts of unique are of one state of a source that another thread keeps changing', async () => {
    const [v, stop, started] = [UVec.zeros('int32', 70_000, { device }), signal(), signal()];
    const writer = spawn(
      ({ UVec, raise }, { handle, stop, started, device }) => {
        const own = UVec.attach(handle);
        raise(started);
        for (let turn = 0; Atomics.load(stop, 0) === 0; turn++) own.view(1).fill(1 + (turn % 99), { device });
      },
      { handle: v.share(), stop, started, device },
    );
    v.view(1).fill(1);
    await writer.until(started);
    const seen = range(0, 60).map(() => {
      const { counts, inverse } = owned(ops.unique(v, { inverse: true, device }));
      return `${contents(counts)}; ${inverse.get(0)},${inverse.get(69_999)}`;
    });
    Atomics.store(stop, 0, 1);
    await writer.result;
    expect(new Set(seen)).toEqual(new Set(['1,69999; 0,1']));
  });
});

describe.each(accelerators)('on %s', (device) => {
  test('temporary memory counts against the limit, and is given back', () => {
    const v = owned(counting(1 << 18, device));
    synchronize(device);
    const { usedBytes } = memoryStats(device);
    setMemoryLimit(device, usedBytes + (1 << 18), { collect: false });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    expect(() => ops.sort(v, { out: v, descending: true })).toThrow(/OUT_OF_MEMORY.*sort needs \d+ bytes of temporary/);
    expect(contents(v.view(0, 2))).toEqual([0, 1]);
    setMemoryLimit(device, Infinity);
    ops.sort(v, { out: v, descending: true });
    expect(v.get(0)).toBe(v.length - 1);
    synchronize(device);
    expect(memoryStats(device).usedBytes).toBeLessThanOrEqual(usedBytes);
  });

  test('a scatter into few rows of 16-bit floats, and a map between members of records, copy neither', () => {
    const table = owned(UVec.zeros('float16', 1 << 20, { device })).tensor([-1, 1024]);
    const records = owned(UVec.full(struct({ a: 'int32', b: 'int32' }), 1 << 18, { a: 1, b: 0 }, { device }));
    const rows = ints([5], device);
    synchronize(device);
    setMemoryLimit(device, memoryStats(device).usedBytes + (1 << 17), { collect: false });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    ops.scatter(table, rows, 2, { reduce: 'add' });
    ops.map({ a: records.field('a') }, ({ a }) => a + 1, { out: records.field('b') });
    expect([ops.sum(table).get(0), records.get(77_777)]).toEqual([2048, { a: 1, b: 2 }]);
  });

  test.each([false, true])('select needs room only for what it keeps, with spill %s', (spill) => {
    const [v, mask] = [owned(counting(1 << 18, device)), owned(UVec.zeros('uint8', 1 << 18, { device }))];
    mask.view(5, 7).fill(1);
    expect(owned(ops.select(v, mask)).capacity).toBeLessThan(1000);
    synchronize(device);
    setMemoryLimit(device, memoryStats(device).usedBytes + (1 << 17), { spill, collect: false });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    expect(contents(owned(ops.select(v, mask)))).toEqual([5, 6]);
    expect([v.validOn(), mask.validOn()]).toEqual([[device], [device]]);
  });

  test('the copy that an operation causes names it', () => {
    const messages = [];
    const listener = (message) => messages.push(message);
    subscribe('uvec:copy', listener);
    onTestFinished(() => void unsubscribe('uvec:copy', listener));
    ops.argSort(ints([1, 2]), { device });
    expect(messages).toMatchObject([{ to: device, bytes: 8, access: 'argSort' }]);
  });
});
