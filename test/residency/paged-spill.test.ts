// Spilling by pieces, so that a vector can be larger than its device.
import { memoryStats, setMemoryLimit, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import {
  limitToPieces,
  numbered,
  PIECE,
  PIECE_BYTES,
  pageShortVectors,
  piecesOf,
  usedPieces,
  valuesOf,
} from '../support/pieces.js';
import { slowFill } from '../support/slow.js';
import { holdInWorker } from '../support/threads.js';
import { owned, range } from '../support/vectors.js';

const outOfMemory = refusal('OUT_OF_MEMORY');
const placesOf = (v: UVec<'int32'>) =>
  v
    .chunks(PIECE)
    .map((piece) => (piece.validOn().join() === 'cpu' ? 'h' : 'G'))
    .join('');

describe.each(accelerators)('on %s', (device) => {
  pageShortVectors();

  describe.each(forms)('%s', (_, call) => {
    const launch = (x: UVec<'int32'>) =>
      call(add, 'launch', { x, amount: 10, n: x.length }, { device, threads: x.length });

    test('the least recently used pieces go, and no more than are needed', async () => {
      const v = numbered(8);
      limitToPieces(device, 5);
      for (const [begin, end] of [
        [0, 3],
        [3, 5],
        [0, 1],
        [6, 7],
      ])
        await launch(piecesOf(v, begin, end));
      expect([placesOf(v), v.transfers().toHost.bytes]).toEqual(['GhGGGhGh', PIECE_BYTES]);
      expect(valuesOf(v)).toEqual([20, 11, 12, 13, 14, 5, 16, 7]);
    });

    test('pieces and whole mirrors are in one order', async () => {
      const [v, small] = [numbered(6), owned(UVec.zeros('int32', PIECE))];
      limitToPieces(device, 3);
      for (const piece of v.chunks(PIECE)) {
        await launch(small);
        await launch(piece);
      }
      expect([placesOf(v), small.transfers().toHost.count]).toEqual(['hhhhGG', 0]);
    });

    test('chunks that share pieces are each copied once in each direction', async () => {
      const v = numbered(10);
      limitToPieces(device, 3);
      for (const chunk of v.chunks(1.25 * PIECE)) await launch(chunk);
      expect(v.read((xs) => xs.every((x, index) => x === 10 + Math.floor(index / PIECE)))).toBe(true);
      const { toHost, toDevice } = v.transfers();
      expect([toHost.bytes, toDevice.bytes]).toEqual([v.byteLength, v.byteLength]);
    });

    test('a lease that cannot fit is refused, and nothing is spilled for it', async () => {
      const v = numbered(8);
      limitToPieces(device, 4);
      await launch(piecesOf(v, 6, 8));
      const refused = launch(piecesOf(v, 2, 7));
      await expect(refused).rejects.toEqual(outOfMemory);
      await expect(refused).rejects.toThrow(/cannot allocate 10.0 MiB .* limit of 8.0 MiB .* less at a time/);
      expect(placesOf(v)).toBe('hhhhhhGG');
    });

    test('leased pieces are passed over, in the middle of a run too', async () => {
      const [v, other] = [numbered(6, device), numbered(4)];
      const holder = await holdInWorker(v.view(PIECE + 5, PIECE + 6), 'read', device);
      const own = piecesOf(v, 3, 4).lease('read', { device });
      limitToPieces(device, 6); // only now, or the leases would count as recent uses
      await launch(other);
      own.release();
      await holder.release();
      expect([placesOf(v), valuesOf(v), valuesOf(other)]).toEqual(['hGhGhh', range(0, 6), range(10, 14)]);
    });

    test('pieces are spilled only after their queued work', async () => {
      const v = numbered(4);
      limitToPieces(device, 2);
      slowFill(device, piecesOf(v, 0, 2), 7);
      await launch(piecesOf(v, 2, 4));
      expect(valuesOf(v)).toEqual([7, 7, 12, 13]);
    });

    test('a vector grows past the limit', async () => {
      const v = numbered(2, device);
      limitToPieces(device, 3);
      for (let value = 2; value < 10; value++) await call(v, 'append', new Int32Array(PIECE).fill(value), { device });
      expect([usedPieces(device) <= 3, valuesOf(v)]).toEqual([true, range(0, 10)]);
    });

    test('a vector that has been cleared grows into the room that its old pieces take', async () => {
      const v = numbered(8);
      limitToPieces(device, 3);
      await launch(piecesOf(v, 5, 8));
      v.clear();
      await call(v, 'append', [7], { device });
      expect([v.validOn(), v.get(0)]).toEqual([[device], 7]);
    });

    test('a copy and a clone whose two sides do not fit together go to the host', async () => {
      const [a, b] = [numbered(4), numbered(4)];
      limitToPieces(device, 5);
      await launch(piecesOf(b, 0, 3));
      const twin = owned(await call(b, 'clone'));
      await launch(piecesOf(a, 0, 1));
      await call(a, 'copyFrom', b);
      expect([a.validOn(), valuesOf(a), valuesOf(twin)]).toEqual([['cpu'], [10, 11, 12, 3], [10, 11, 12, 3]]);
    });

    test('calls on all of a vector that is too large for the GPU follow their data to the host', async () => {
      const v = numbered(8);
      limitToPieces(device, 4);
      await launch(piecesOf(v, 0, 4));
      const twin = owned(await call(v, 'clone'));
      expect([twin.validOn(), valuesOf(twin), await call(v, 'equals', twin)]).toEqual([
        ['cpu'],
        [10, 11, 12, 13, 4, 5, 6, 7],
        true,
      ]);
      await launch(piecesOf(v, 0, 4));
      await call(v, 'fill', 1);
      expect([v.validOn(), valuesOf(v)]).toEqual([['cpu'], Array(8).fill(1)]);
    });
  });

  test('the host spills the pieces that are valid elsewhere', async () => {
    const v = numbered(6);
    await piecesOf(v, 2, 4).prefetch(device);
    limitToPieces('cpu', 6);
    const other = numbered(2);
    expect(() => numbered(2)).toThrow(outOfMemory);
    expect([piecesOf(v, 2, 4).validOn(), valuesOf(v), valuesOf(other)]).toEqual([[device], range(0, 6), [0, 1]]);
  });

  test('a vector that is larger than both limits is worked through', () => {
    const v = numbered(2, device);
    limitToPieces(device, 5);
    limitToPieces('cpu', 5);
    for (let value = 2; value < 8; value++) v.append(new Int32Array(PIECE).fill(value), { device });
    for (const piece of v.chunks(PIECE)) addOn(device, piece, 10);
    expect(valuesOf(v)).toEqual(range(10, 18));
  });

  test('a keepOn copy is never spilled', () => {
    const [kept, other] = [numbered(4), numbered(4)];
    kept.keepOn(device);
    limitToPieces(device, 5);
    for (const piece of other.chunks(PIECE)) addOn(device, piece, 1);
    expect([kept.validOn(), placesOf(other)]).toEqual([['cpu', device], 'hhhG']);
  });

  test('4 workers work through a vector of four times the limit, and never pass it', async () => {
    const outcome = await inChild(async ({ UVec, memoryStats, setMemoryLimit, signal, startWorker }, device) => {
      const limit = 2 ** 25;
      setMemoryLimit(device, limit, { spill: true });
      const v = UVec.zeros('int32', limit);
      const work = async ({ UVec, add, meet }, { handle, device, start, index }) => {
        const chunks = UVec.attach(handle).chunks(1_000_003);
        meet(start, 4);
        for (const x of [...chunks, ...chunks].filter((_, at) => (at % chunks.length) % 4 === index)) {
          await add[index % 2 ? 'launch' : 'launchAsync']({ x, amount: 1, n: x.length }, { device, threads: x.length });
        }
      };
      const args = { handle: v.share(), device, start: signal() };
      await Promise.all([0, 1, 2, 3].map((index) => startWorker(work, { ...args, index }).result));
      const { peakBytes } = memoryStats(device);
      setMemoryLimit(device, Number.POSITIVE_INFINITY);
      return { isRight: v.equals(UVec.full('int32', limit, 2)), room: limit - peakBytes };
    }, device);
    expect(outcome).toEqual({ isRight: true, room: 0 });
  });
});

describe.each([
  ['at the usual sizes', false],
  ['with a cache', true],
])('%s', (_, isScaledDown) => {
  if (isScaledDown) pageShortVectors();

  test('a vector that is larger than the GPU is worked through', () => {
    const device = 'emu:1';
    configure(device, { memoryBytes: 11 * PIECE_BYTES });
    setMemoryLimit(device, Number.POSITIVE_INFINITY, { spill: true });
    onTestFinished(() => setMemoryLimit(device, Number.POSITIVE_INFINITY));
    const v = numbered(36);
    for (const chunk of v.chunks(3 * PIECE)) addOn(device, chunk, 10);
    const before = placesOf(v);
    expect(() => addOn(device, piecesOf(v, 0, 12), 1)).toThrow(/OUT_OF_MEMORY.*smaller views/);
    expect([placesOf(v), valuesOf(v), memoryStats(device).reservedBytes <= 11 * PIECE_BYTES]).toEqual([
      before,
      range(10, 46),
      true,
    ]);
  });
});
