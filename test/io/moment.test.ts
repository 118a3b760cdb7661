// Several values are saved as they were at one moment: from snapshots, or under leases where there is no room.
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { memoryStats, setMemoryLimit, synchronize, UVec } from 'uvec';
import { configure, reset } from 'uvec/emulator';
import * as safetensors from 'uvec/safetensors';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal, thrownBy } from '../support/expect.js';
import { described, FORMATS, scratchFolder } from '../support/npy.js';
import { raise, signal } from '../support/signals.js';
import { spawn } from '../support/threads.js';
import { contents, ints, owned, range } from '../support/vectors.js';

const path = join(scratchFolder(), 'data');
const LONG = 3 * 2 ** 20;

/** Gives what lifts the limits. */
function leaveNoRoom(device) {
  const limit = (bytes) => {
    for (const each of ['cpu', device]) setMemoryLimit(each, bytes(each), { collect: false });
  };
  limit((each) => memoryStats(each).usedBytes);
  onTestFinished(() => limit(() => Infinity));
  return () => limit(() => Infinity);
}

describe.each(FORMATS.slice(1))('%s', (_, { save, load }) => {
  const saved = async () => Object.values(await load(path)).map(({ vector }) => contents(owned(vector)));

  test('what only seems to have no values is refused, and the file stays', async () => {
    const v = owned(ints([7]));
    class Model {
      get weights() {
        return v;
      }
    }
    await save(path, { v });
    await expect(save(path, Promise.resolve({ v }))).rejects.toThrow(/ARGUMENT.*not a promise. Await it first/);
    for (const values of [new Model(), Object.create({ v }), new Map([['v', v]])])
      await expect(save(path, values)).rejects.toThrow(/ARGUMENT.*must be a plain object/);
    expect(await saved()).toEqual([[7]]);
  });

  test('values that are written while a later one is awaited are copied again', async () => {
    const [a, b, c] = [owned(ints([0])), owned(ints([0, 0, 0])), owned(ints([0], 'emu:1'))];
    synchronize('emu:1');
    configure('emu:1', { copyDelayMs: 60_000 });
    const arrival = c.prefetch('cpu');
    const saving = save(path, { a, b: b.tensor([2], { strides: [2] }), c });
    reset('emu:1');
    for (const each of [a, b, c]) each.fill(1);
    await Promise.all([saving, arrival]);
    expect(await saved()).toEqual([[1], [1, 1], [1]]);
  });

  describe.each(allDevices)('from %s', (device) => {
    test.each(['room', 'no room'])(
      'with %s, a worker that writes all values together is never seen half way',
      async (room) => {
        const [x, y] = [0, 1].map(() => owned(UVec.zeros('int32', 2 ** 18, { device })));
        const [started, stop] = [signal(), signal()];
        const writer = spawn(
          ({ UVec, kernel, raise }, { handles, device, started, stop }) => {
            const [x, y] = handles.map((handle) => UVec.attach(handle));
            const each = (i, { x, y }) => {
              y[i * 262143] = ++x[i * 262143];
            };
            const step = kernel({ name: 'step', params: { x: { write: 'int32' }, y: { write: 'int32' } }, each });
            for (; Atomics.load(stop, 0) === 0; raise(started)) step.launch({ x, y }, { device, threads: 2 });
          },
          { handles: [x.share(), y.share()], device, started, stop },
        );
        const seen = new Set();
        for (let round = 0; round < 8; round++) {
          await writer.until(started, Atomics.load(started, 0) + 2);
          const lift = room === 'room' ? undefined : leaveNoRoom(device);
          await save(path, { x, y }).finally(lift);
          const ends = Object.values(await load(path)).flatMap(({ vector }) => [
            owned(vector).get(0),
            vector.get(2 ** 18 - 1),
          ]);
          expect(ends).toEqual(Array(4).fill(ends[0]));
          seen.add(ends[0]);
        }
        raise(stop);
        await writer.result;
        expect(seen.size).toBe(8);
      },
    );

    test('without room, writers wait and readers do not, and tensors of any layout are saved', async () => {
      const v = owned(
        UVec.from(
          new Int32Array(LONG).map((_, i) => i),
          { device },
        ),
      );
      const values = {
        all: v.tensor([LONG]),
        turned: v
          .tensor([3, 2, LONG / 6])
          .permute(1, 0, 2)
          .slice(2, LONG / 6 - 1, -1, -1),
      };
      const expected = described(values);
      const lift = leaveNoRoom(device);
      await save(path, values);
      const stream = new PassThrough();
      const saving = save(stream, values);
      await expect.poll(() => stream.readableLength).toBeGreaterThan(0);
      expect([v.get(5), thrownBy(() => v.fill(0))]).toEqual([5, refusal('DEADLOCK')]);
      const [bytes] = await Promise.all([buffer(stream), saving, v.fillAsync(0)]);
      lift();
      expect([described(await load(bytes)), described(await load(path)), v.get(5)]).toEqual([expected, expected, 0]);
    });

    test('without room, a save that fails lets writers go on', async () => {
      const v = owned(UVec.zeros('int32', LONG, { device }));
      leaveNoRoom(device);
      await expect(save(new PassThrough(), { v }, { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
        name: 'TimeoutError',
      });
      v.fill(1, { timeoutMs: 5000 });
      expect(v.get(0)).toBe(1);
    });
  });

  test("no snapshot is taken that would not fit into the container's memory", async () => {
    const v = owned(UVec.zeros('int32', LONG));
    const limit = vi.spyOn(process, 'constrainedMemory').mockReturnValue(process.memoryUsage.rss() / 2);
    onTestFinished(() => limit.mockRestore());
    const before = memoryStats('cpu').usedBytes;
    const saving = save(path, { v });
    expect(memoryStats('cpu').usedBytes).toBeLessThanOrEqual(before);
    await saving;
    expect(described(await load(path))).toEqual(described({ v: v.tensor([LONG]) }));
  });
});

test('many values of middle size are saved as they were at the call, though most are copied in the background', async () => {
  const all = range(0, 400).map((i) => owned(UVec.full('int32', 2 ** 15, i)));
  const saving = safetensors.save(path, { ...all });
  for (const each of all.toReversed()) each.fill(-1);
  await saving;
  const tensors = Object.values((await safetensors.load(path)).tensors).map(owned);
  expect(tensors.map((tensor) => tensor.get(2 ** 15 - 1))).toEqual(range(0, 400));
});

describe.each(allDevices)('from %s', (device) => {
  test.each([
    ['the first and the last', (all) => [all[0], all.at(-1)]],
    ['all', (all) => all],
  ])('thousands of values are copied over many turns, and agree though each turn writes %s', async (_, pick) => {
    const all = range(0, 2400).map(() => owned(UVec.zeros('int32', 1, { device })));
    synchronize(device);
    const [before, stream, written] = [memoryStats(device).usedBytes, new PassThrough(), pick(all)];
    owned(all[0].clone());
    const perValue = memoryStats(device).usedBytes - before;
    const saving = safetensors.save(stream, { ...all });
    expect(memoryStats(device).usedBytes - before).toBeLessThan((perValue * all.length) / 2);
    // The header comes as soon as all values are held.
    for (let turn = 1; stream.readableLength === 0; turn++) {
      for (const each of written) each.fill(turn, { device });
      await nextTurn();
    }
    const [bytes] = await Promise.all([buffer(stream), saving]);
    const found = pick(Object.values((await safetensors.load(bytes)).tensors).map(owned)).map((tensor) =>
      tensor.get(0),
    );
    // A blocking write helps a save that it has often overtaken, so the moment may lie between two fills of one turn.
    const filled = found.lastIndexOf(found[0]) + 1;
    expect(found).toEqual(found.map((_, at) => (at < filled ? found[0] : found[0] - 1)));
    expect(found[0]).toBeGreaterThan(0);
  });
});
