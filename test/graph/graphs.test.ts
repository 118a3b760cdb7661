import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import fc from 'fast-check';
import {
  access,
  array,
  copyRanges,
  copyTensor,
  type Device,
  Graph,
  kernel,
  memoryStats,
  record,
  Stream,
  setMemoryLimit,
  synchronize,
  UVec,
} from 'uvec';
import { configure, failNext } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, copy } from '../support/kernels.js';
import { runs, seed } from '../support/sequences.js';
import { signal } from '../support/signals.js';
import { holdInWorker, spawn } from '../support/threads.js';
import { contents, counting, ints, owned } from '../support/vectors.js';

type Ints = UVec<'int32'>;
const addTo = (x: Ints, amount: number) => add.launch({ x, amount, n: x.length }, { threads: x.length });
const Triple = array('int32', 3);

const LENGTH = 12;
interface Pick {
  to: Ints;
  from: Ints;
  value: number;
  device: Device;
}
const CALLS: Record<string, (pick: Pick) => void> = {
  fill: ({ to, value, device }) => to.fill(value, { device }),
  fillRecords: ({ to, value, device }) =>
    to
      .view(0, to.length - (to.length % 3))
      .reinterpret(Triple)
      .fill([value, 1, 2], { device }),
  copyFrom: ({ to, from, device }) => to.copyFrom(from, { device }),
  reverse({ to, from, device }) {
    const reversed = UVec.uninitialized('int32', to.length, { device });
    copyTensor(from.tensor([from.length]).slice(0, from.length - 1, -1, -1), reversed.tensor([to.length]), { device });
    to.copyFrom(reversed, { device });
  },
  add: ({ to, value, device }) => add.launch({ x: to, amount: value, n: to.length }, { device, threads: to.length }),
};
const BETWEEN_RUNS: Record<string, (a: Ints, b: Ints, device: Device) => void> = {
  nothing() {},
  write: (a) => a.set(3, 99, {}),
  swap: (a, b) => a.swap(b),
  move: (a) => a.reserve(a.capacity * 2),
  evict: (a, _, device) => (device === 'cpu' ? a.fill(4, { device: 'emu:1' }) : a.evict(device)),
  misalign(a, _, device) {
    const [, second] = UVec.full('int32', 2 * LENGTH + 1, 6, { device }).intoChunks(LENGTH + 1);
    a.swap(second);
  },
};

describe.each(allDevices)('on %s', (device) => {
  test.each(forms)(
    'random graphs give what the plain calls give, whatever happens between runs (%s)',
    async (_, call) => {
      const place = fc.record({ vector: fc.nat(1), at: fc.nat(LENGTH) });
      const calls = fc.array(
        fc.record({
          name: fc.constantFrom(...Object.keys(CALLS)),
          to: place,
          from: place,
          length: fc.integer({ min: 1, max: LENGTH }),
          value: fc.nat(50),
        }),
        { maxLength: 6 },
      );
      const rounds = fc.array(fc.record({ times: fc.nat(3), change: fc.constantFrom(...Object.keys(BETWEEN_RUNS)) }), {
        minLength: 1,
        maxLength: 4,
      });
      const property = fc.asyncProperty(calls, rounds, async (list, schedule) => {
        const [recorded, plain] = [0, 1].map(() => [counting(LENGTH), counting(LENGTH, device)]);
        const make = (vectors: Ints[]) => {
          for (const { name, to, from, length, value } of list) {
            const view = ({ vector, at }: typeof to) => {
              const begin = at % (LENGTH - length + 1);
              return vectors[vector].view(begin, begin + length);
            };
            CALLS[name]({ to: view(to), from: view(from), value, device });
          }
        };
        const graph = record(device, () => make(recorded));
        for (const { times, change } of schedule) {
          await call(graph, 'run', { times });
          for (let i = 0; i < times; i++) make(plain);
          expect(recorded.map(contents)).toEqual(plain.map(contents));
          for (const [a, b] of [recorded, plain]) BETWEEN_RUNS[change](a, b, device);
        }
        graph.dispose();
      });
      await fc.assert(property, { seed, numRuns: 150 * runs });
    },
  );

  test('recording runs nothing, and a large times is all made, also on a stream', async () => {
    const v = counting(2);
    const graph = record(device, () => {
      addTo(v, 1);
      void add.launchAsync({ x: v, amount: 2, n: 2 }, { threads: 2 });
    });
    expect([graph instanceof Graph, graph.device, contents(v)]).toEqual([true, device, [0, 1]]);
    graph.run({ times: 1000 });
    await graph.runAsync({ times: 1000, stream: owned(new Stream(device)) });
    expect(contents(v)).toEqual([6000, 6001]);
  });

  test('a whole vector follows its length, and a view that has been cut off is refused with nothing changed', () => {
    const [a, b] = [counting(2), counting(2)];
    const graph = record(device, () => {
      a.fill(7);
      b.copyFrom(a);
      addTo(b.view(0, 2), 1);
    });
    graph.run();
    a.append([1]);
    expect(() => graph.run()).toThrow(refusal('LENGTH'));
    expect(contents(a)).toEqual([7, 7, 1]);
    b.append([2]);
    graph.run();
    expect(contents(b)).toEqual([8, 8, 7]);
    for (const v of [a, b]) v.resize(1);
    expect(() => graph.run()).toThrow(refusal('RANGE'));
  });

  test('what is overwritten first may be poisoned, and what is read first may not', () => {
    const v = counting(2);
    v.lease('write').abort();
    expect(() => record(device, () => addTo(v, 1)).run()).toThrow(refusal('POISONED'));
    record(device, () => {
      v.fill(1);
      addTo(v, 1);
    }).run();
    expect(contents(v)).toEqual([2, 2]);
  });

  test('it takes all of its leases at once', async () => {
    const [a, b] = [counting(1), counting(1)];
    const graph = record(device, () => {
      a.fill(5);
      addTo(b, 1);
    });
    const holder = await holdInWorker(b, 'read');
    expect(() => graph.run({ timeoutMs: 5 })).toThrow(refusal('TIMEOUT'));
    const running = graph.runAsync();
    expect(contents(a)).toEqual([0]);
    await holder.release();
    await running;
    expect([a.get(0), b.get(0)]).toEqual([5, 1]);
  });

  test.each(['launch', 'fill'])(
    'an endless run of a %s can be aborted or time out, between whole replays',
    async (kind) => {
      const [a, b] = [counting(1), counting(1)];
      const graph = record(device, () => {
        for (const v of [a, b]) kind === 'launch' ? addTo(v, 1) : v.fill(3);
      });
      const times = Number.MAX_SAFE_INTEGER;
      await expect(graph.runAsync({ times, signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
        name: 'TimeoutError',
      });
      expect(() => graph.run({ times, timeoutMs: 50 })).toThrow(/TIMEOUT: after \d+ of \d+ replays/);
      expect(a.get(0)).toBe(b.get(0));
      expect(a.get(0)).toBeGreaterThan(0);
    },
  );

  test('a disposed vector or graph is refused', () => {
    const [a, b] = [counting(1), counting(1)];
    const [first, second] = [a, b].map((v) => record(device, () => v.fill(1)));
    first.run();
    a.dispose();
    second[Symbol.dispose]();
    for (const graph of [first, second]) expect(() => graph.run()).toThrow(refusal('DISPOSED'));
    expect([second.disposed, contents(b)]).toEqual([true, [0]]);
  });

  test('it keeps a keepOn copy up to date, and shows in the diagnostics', () => {
    const v = UVec.zeros('int32', 2, { keepOn: 'emu:1' });
    const launches: unknown[] = [];
    const listener = (message: unknown) => launches.push(message);
    subscribe('uvec:launch', listener);
    onTestFinished(() => void unsubscribe('uvec:launch', listener));
    record(device, () => addTo(v, 3)).run();
    expect(v.validOn()).toContain('emu:1');
    expect(launches).toMatchObject([{ device, kernel: device.startsWith('cuda') ? 'graph' : 'add' }]);
  });
});

describe('inside record', () => {
  const v = counting(4);
  const empty = record('cpu', () => {});
  test.each<[string, () => unknown]>([
    ['read', () => v.read(() => {})],
    ['write', () => v.write(() => {})],
    ['get', () => v.get(0)],
    ['set', () => v.set(0, 9)],
    ['lease', () => v.lease('read')],
    ['access', () => access({ v: { read: v } }, () => {})],
    ['copyFrom an array', () => v.copyFrom(new Int32Array(4))],
    ['resize', () => v.resize(2)],
    ['clone', () => v.clone()],
    ['zeros', () => UVec.zeros('int32', 1)],
    ['contiguous', () => v.tensor([4]).contiguous()],
    ['copyRanges', () => copyRanges({ source: v, target: v, sourceBegins: [0], targetBegins: [1], lengths: [1] })],
    ['another device', () => v.fill(9, { device: 'emu:1' })],
    ['a launch on another device', () => add.launch({ x: v, amount: 1, n: 4 }, { device: 'cpu', threads: 4 })],
    ['another graph', () => empty.run()],
    ['record', () => record('emu:0', () => {})],
    ['a promise', () => Promise.resolve()],
  ])('%s is refused, also where it has a fast path, and calls work again afterwards', (_, call) => {
    for (let i = 0; i < 2; i++) v.write(() => {});
    v.read(() => {});
    expect(() => record('emu:0', call as () => void)).toThrow(refusal('ARGUMENT'));
    expect(contents(v)).toEqual([0, 1, 2, 3]);
  });

  test('wrong arguments are refused', () => {
    expect(() => record('cpu', null as never)).toThrow(refusal('ARGUMENT'));
    expect(() => new Graph({} as never)).toThrow(refusal('ARGUMENT'));
    expect(() => empty.run({ times: -1 })).toThrow(refusal('RANGE'));
    expect(() => empty.run({ stream: owned(new Stream('emu:0')) })).toThrow(refusal('ARGUMENT'));
    empty.run({ times: Number.MAX_SAFE_INTEGER });
  });
});

describe.each(accelerators)('on %s', (device) => {
  test('only what the host has changed is uploaded, and what is overwritten never is', () => {
    const [x, y] = [counting(1000), counting(1000)];
    const graph = record(device, () => copy.launch({ x, y, n: 1000 }, { threads: 1000 }));
    graph.run();
    x.view(7, 8).write((xs) => xs.fill(-1));
    graph.run();
    expect(y.get(7)).toBe(-1);
    expect([x.transfers().toDevice, y.transfers().toDevice]).toEqual([
      { count: 2, bytes: 4004 },
      { count: 0, bytes: 0 },
    ]);
  });

  test('it spills others to make room, and is refused whole if its operands do not fit together', () => {
    const MiB = 2 ** 20;
    const [a, b, c] = [1, 2, 3].map((value) => owned(UVec.full('int32', 4 * MiB, value)));
    setMemoryLimit(device, 40 * MiB, { spill: true });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    const pair = record(device, () => b.copyFrom(a));
    pair.run();
    c.fill(4, { device });
    a.fill(5, { device: 'cpu' });
    pair.run();
    const all = record(device, () => {
      for (const v of [a, b, c]) v.fill(0);
    });
    expect(() => all.run()).toThrow(refusal('OUT_OF_MEMORY'));
    expect([a, b, c].map((v) => v.get(9))).toEqual([5, 5, 4]);
  });
});

test.each(gpus)('on %s a graph takes spans, much shared memory and cooperative launches, and checks them', (device) => {
  const count = kernel({
    name: 'count',
    params: { v: { write: 'int32', as: 'span' } },
    source: `#include <cooperative_groups.h>
      struct Ints { int* data; unsigned long long length; };
      extern "C" __global__ void count(Ints v) {
        extern __shared__ int room[];
        room[20000] = v.length;
        cooperative_groups::this_grid().sync();
        atomicAdd(v.data, room[20000]);
      }`,
  });
  const v = ints([0, 0]);
  const launch = (grid: number) => count.launch({ v }, { grid, block: 1, sharedBytes: 96 * 1024, cooperative: true });
  const graph = record(device, () => launch(3));
  graph.run();
  v.append([0]);
  graph.run();
  expect(() => record(device, () => launch(1e6)).run()).toThrow(refusal('ARGUMENT'));
  expect(v.get(0)).toBe(3 * 2 + 3 * 3);
});

test.each(['alloc', 'launch'] as const)('a refused %s changes nothing, and the graph works afterwards', (fault) => {
  const v = counting(2, 'emu:0');
  const graph = record('emu:0', () => v.fill(4));
  failNext('emu:0', fault);
  expect(() => graph.run()).toThrow(refusal('DRIVER', 'OUT_OF_MEMORY'));
  expect(contents(v)).toEqual([0, 1]);
  graph.run();
  expect(contents(v)).toEqual([4, 4]);
});

test('a cpu function that throws poisons all that the graph writes', () => {
  const [a, b, input] = [counting(1), counting(1), counting(1)];
  const broken = kernel({
    name: 'broken',
    params: { input: { read: 'int32' } },
    cpu: () => expect.unreachable('thrown'),
  });
  const graph = record('cpu', () => {
    a.fill(1);
    broken.launch({ input }, { threads: 1 });
    b.fill(1);
  });
  expect(() => graph.run()).toThrow('thrown');
  for (const v of [a, b]) expect(() => v.get(0)).toThrow(refusal('POISONED'));
  expect(input.get(0)).toBe(0);
});

describe('a thread that is terminated in run', () => {
  test.each(allDevices)('on %s leaves whole replays', async (device) => {
    const [a, b, spare, running] = [ints([1]), ints([2]), ints([0]), signal()];
    const thread = spawn(
      ({ UVec, load, raise }, { handles, device, running }) => {
        const [a, b, spare] = handles.map((handle) => UVec.attach(handle));
        const exchange = load('uvec').record(device, () => {
          spare.copyFrom(a);
          a.copyFrom(b);
          b.copyFrom(spare);
          spare.fill(0);
        });
        exchange.run();
        raise(running);
        exchange.run({ times: Number.MAX_SAFE_INTEGER });
      },
      { handles: [a, b, spare].map((v) => v.share()), device, running },
    );
    await thread.until(running);
    await thread.worker.terminate();
    expect([a.get(0) + b.get(0), spare.get(0)]).toEqual([3, 0]);
  });

  test('inside a cpu function poisons what the graph writes', async () => {
    const [v, inside] = [counting(1), signal()];
    const thread = spawn(
      ({ UVec, load, raise, signal, waitFor }, { handle, inside }) => {
        const { kernel, record } = load('uvec');
        const stuck = kernel({ name: 'stuck', params: {}, cpu: () => [raise(inside), waitFor(signal())] });
        record('emu:0', () => {
          UVec.attach(handle).fill(1);
          stuck.launch({}, { threads: 1 });
        }).run();
      },
      { handle: v.share(), inside },
    );
    await thread.until(inside);
    await thread.worker.terminate();
    expect(() => v.get(0)).toThrow(refusal('POISONED'));
  });
});

test('a run returns while its replays are still queued', () => {
  const v = counting(1, 'emu:0');
  synchronize('emu:0');
  configure('emu:0', { kernelDelayMs: 20_000 });
  record('emu:0', () => v.fill(1)).run();
  expect(() => v.get(0, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
});

test('an async call is recorded or refused, also while its device has yet to start', async () => {
  const outcome = await inChild(async ({ UVec, load }) => {
    const v = UVec.zeros('int32', 1);
    const calls: Promise<unknown>[] = [];
    const graph = load('uvec').record('emu:0', () => {
      calls.push(v.fillAsync(7, { device: 'emu:0' }), v.leaseAsync('write', { device: 'emu:0' }));
    });
    const ends = (await Promise.allSettled(calls)).map((end) => ('reason' in end ? end.reason.code : 'recorded'));
    const before = v.get(0);
    graph.run();
    return [...ends, before, v.get(0)];
  });
  expect(outcome).toEqual(['recorded', 'ERR_UVEC_ARGUMENT', 0, 7]);
});

test('a generator function is refused', () => {
  expect(() => record('cpu', function* () {})).toThrow(refusal('ARGUMENT'));
});

test('adjacent views take one lease, and too many separate ones are refused as they are recorded', () => {
  const v = owned(UVec.zeros('int32', 80_000));
  const fillEvery = (step: number) => () => {
    for (let i = 0; i < 40_000; i++) v.view(i * step, i * step + 1).fill(i);
  };
  owned(record('cpu', fillEvery(1))).run();
  expect([v.get(1), v.get(39_999), v.get(40_000)]).toEqual([1, 39_999, 0]);
  expect(() => record('cpu', fillEvery(2))).toThrow(refusal('LIMIT'));
});

test('overlapping copies share their temporary memory', () => {
  const v = counting(1000, 'emu:0');
  const [first, before] = [v.get(50), memoryStats('emu:0').usedBytes];
  const graph = record('emu:0', () => {
    for (let i = 0; i < 50; i++) v.view(0, 999).copyFrom(v.view(1));
  });
  owned(graph).run();
  expect(v.get(0)).toBe(first);
  expect(memoryStats('emu:0').usedBytes - before).toBeLessThanOrEqual(v.byteLength);
});
