// A vector whose mirrors are paged grows in place.
import { type Device, memoryStats, record, UVec } from 'uvec';
import { configure, failNext } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import {
  limitToPieces,
  MiB,
  numbered,
  PIECE,
  PIECE_BYTES,
  pageShortVectors,
  piecesOf,
  usedPieces,
  valuesOf,
} from '../support/pieces.js';
import { slowFill } from '../support/slow.js';
import { holdInWorker, inWorkers } from '../support/threads.js';
import { NO_TRANSFERS, owned, range } from '../support/vectors.js';

function addressOn(device: Device, v: UVec<'int32'>): bigint {
  const lease = v.view(0, 1).lease('read', { device });
  lease.release();
  return lease.ptr.address;
}

describe.each(accelerators)('at the usual sizes, on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test.each([
      ['append', [5], 1],
      ['resize', 32 * PIECE + 1, 1],
      ['reserve', 512 * PIECE, 0],
    ])(
      '%s copies nothing, keeps both mirrors and their addresses, and does not wait for a reader',
      async (method, argument, added) => {
        const v = numbered(32, device);
        await v.prefetch('cpu');
        const before = [addressOn(device, v), addressOn('cpu', v), v.transfers()];
        const reader = await holdInWorker(v, 'read');
        await call(v, method, argument, { timeoutMs: 10_000 });
        await reader.release();
        expect([v.length, v.capacity >= 48 * PIECE]).toEqual([32 * PIECE + added, true]);
        expect(piecesOf(v, 0, 32).validOn()).toEqual(['cpu', device]);
        expect([addressOn(device, v), addressOn('cpu', v), v.transfers()]).toEqual(before);
        expect([usedPieces(device), usedPieces('cpu')]).toEqual([added ? 33 : 512, 32]);
        expect(valuesOf(v).slice(0, 32)).toEqual(range(0, 32));
      },
    );
  });

  test('a small vector becomes paged as it grows, and a paged one small as it shrinks', () => {
    const [v, part] = [owned(UVec.zeros('int32', 0, { device })), numbered(8, device)];
    for (let round = 0; round < 10; round++) v.append(part);
    expect([usedPieces(device), v.capacity > v.length, v.transfers()]).toEqual([88, true, NO_TRANSFERS]);
    expect(valuesOf(v)).toEqual(range(0, 80).map((piece) => piece % 8));
    v.resize(10);
    v.shrinkToFit();
    expect([memoryStats(device).usedBytes, v.capacity, v.get(9)]).toEqual([part.byteLength + 40, 10, 0]);
  });
});

test('one element is appended to a vector that fills three quarters of the GPU', () => {
  configure('emu:0', { memoryBytes: 128 * MiB });
  const v = numbered(48, 'emu:0');
  expect([v.append([-1]), v.get(48 * PIECE), v.validOn()]).toEqual([48 * PIECE, -1, ['emu:0']]);
});

describe.each(allDevices)('on %s', (device) => {
  pageShortVectors();

  describe.each(forms)('%s', (_, call) => {
    test('spare capacity takes no memory until it is written or reserved', async () => {
      const v = numbered(8, device);
      await call(v, 'append', [1]);
      expect([v.capacity / PIECE, usedPieces(device)]).toEqual([12, 9]);
      await call(v, 'reserve', 11 * PIECE);
      expect([v.capacity / PIECE, usedPieces(device)]).toEqual([12, 11]);
    });

    test('shrinkToFit gives pieces back, and moves nothing', async () => {
      const v = numbered(8, device);
      const address = addressOn(device, v);
      await call(v, 'resize', 2.5 * PIECE);
      await call(v, 'shrinkToFit');
      expect([v.capacity / PIECE, usedPieces(device), addressOn(device, v)]).toEqual([2.5, 2.5, address]);
      await call(v, 'resize', 4 * PIECE);
      expect([v.get(2.5 * PIECE - 1), v.get(2.5 * PIECE), v.get(4 * PIECE - 1)]).toEqual([2, 0, 0]);
    });

    test('growth that has no room changes nothing', async () => {
      const v = numbered(4, device);
      limitToPieces(device, 5, false);
      await expect(call(v, 'resize', 6 * PIECE)).rejects.toEqual(refusal('OUT_OF_MEMORY'));
      await expect(call(v, 'reserve', 6 * PIECE)).rejects.toEqual(refusal('OUT_OF_MEMORY'));
      expect([v.capacity / PIECE, usedPieces(device), valuesOf(v)]).toEqual([4, 4, range(0, 4)]);
      await call(v, 'resize', 5 * PIECE);
      expect(valuesOf(v)).toEqual([0, 1, 2, 3, 0]);
    });

    test('what could never fit is refused at once, and moves nothing', async () => {
      const v = numbered(4, device);
      const address = addressOn(device, v);
      const reader = await holdInWorker(v, 'read', device);
      await expect(call(v, 'reserve', 2 ** 41, { timeoutMs: 0 })).rejects.toEqual(refusal('OUT_OF_MEMORY'));
      await reader.release();
      expect(addressOn(device, v)).toBe(address);
    });

    test('only a length past the reservation needs other addresses, whatever the capacity', async () => {
      const v = numbered(4, device);
      const address = addressOn(device, v);
      for (const pieces of [5, 7, 8]) await call(v, 'resize', pieces * PIECE);
      expect([v.capacity / PIECE, addressOn(device, v)]).toEqual([9, address]);
      await call(v, 'append', [8]);
      expect(addressOn(device, v)).not.toBe(address);
      expect([v.capacity / PIECE, valuesOf(v)]).toEqual([9, [0, 1, 2, 3, 0, 0, 0, 0, 8]]);
    });

    test('outgrowing the reservation waits for readers, and needs no room for a copy', async () => {
      const v = numbered(4, device);
      const address = addressOn(device, v);
      limitToPieces(device, 9, false);
      const reader = await holdInWorker(v, 'read', device);
      await expect(call(v, 'resize', 9 * PIECE, { timeoutMs: 0 })).rejects.toEqual(refusal('TIMEOUT'));
      await reader.release();
      await call(v, 'resize', 9 * PIECE);
      expect(addressOn(device, v)).not.toBe(address);
      expect(valuesOf(v)).toEqual([0, 1, 2, 3, 0, 0, 0, 0, 0]);
    });
  });

  test('threads append through growth and past the reservation', async () => {
    const v = owned(UVec.zeros('int32', 2 * PIECE, { device }));
    const indices = await inWorkers(
      3,
      ({ UVec }, { handle, index, length }) =>
        [1, 2, 3].map((round) => [
          UVec.attach(handle).append(new Int32Array(length).fill(10 * round + index)),
          10 * round + index,
        ]),
      { handle: v.share(), length: PIECE },
    );
    const expected = indices.flat().sort(([a], [b]) => a - b);
    expect(valuesOf(v)).toEqual([0, 0, ...expected.map(([, value]) => value)]);
  });
});

describe.each(accelerators)('with a mirror on %s and one on the host', (device) => {
  pageShortVectors();

  test('both stay valid when they move to new addresses, behind queued work, and a graph follows', async () => {
    const v = numbered(4, device);
    await v.prefetch('cpu');
    const first = piecesOf(v, 0, 1);
    const graph = owned(record(device, () => add.launch({ x: first, amount: 10, n: PIECE }, { threads: PIECE })));
    graph.run();
    const old = v.read((xs) => xs);
    const copies = v.transfers();
    slowFill(device, piecesOf(v, 3, 4), 7);
    v.reserve(20 * PIECE);
    expect([piecesOf(v, 0, 3).validOn(), v.transfers()]).toEqual([['cpu', device], copies]);
    expect([piecesOf(v, 1, 3).read((xs) => xs[PIECE]), Number.isInteger(old[PIECE])]).toEqual([2, true]);
    graph.run();
    expect(v.read((xs) => range(0, 4).map((piece) => xs[piece * PIECE]))).toEqual([20, 1, 2, 7]);
  });

  test('a keepOn copy grows with the vector, or refuses the growth', async () => {
    const v = numbered(4, device);
    v.keepOn('cpu');
    v.append(new Int32Array(PIECE).fill(4));
    await v.prefetch('cpu');
    expect([usedPieces('cpu'), v.validOn()]).toEqual([5, ['cpu', device]]);
    limitToPieces('cpu', 5, false);
    expect(() => v.append([5])).toThrow(refusal('OUT_OF_MEMORY'));
    expect(valuesOf(v)).toEqual(range(0, 5));
  });

  test('a new keepOn copy takes no spare capacity', () => {
    const v = numbered(4, device);
    v.append([4]);
    v.keepOn('cpu');
    expect([v.capacity / PIECE, usedPieces('cpu')]).toEqual([6, 5]);
  });

  test('reserve brings the contents to a device that it names, and append does not', () => {
    const v = numbered(4);
    v.append([4], { device });
    expect([usedPieces(device), v.transfers().toDevice.bytes]).toEqual([1, 0]);
    v.reserve(7 * PIECE, { device });
    expect([usedPieces(device), v.validOn()]).toEqual([7, [device]]);
  });

  test('shrinkToFit waits for queued work on what it frees', () => {
    const v = numbered(6, device);
    slowFill(device, piecesOf(v, 2, 6), 7);
    v.resize(3 * PIECE);
    v.shrinkToFit();
    const other = numbered(3, device);
    addOn(device, v, 1);
    expect([valuesOf(v), valuesOf(other)]).toEqual([[1, 2, 8], range(0, 3)]);
  });
});

describe('when the driver fails', () => {
  pageShortVectors();

  test.each([0, 2, 3])('a move to new addresses whose mapping fails after %i calls changes nothing', (after) => {
    const v = numbered(8, 'emu:0');
    const address = addressOn('emu:0', v);
    failNext('emu:0', 'map', { after });
    expect(() => v.reserve(20 * PIECE)).toThrow(refusal('OUT_OF_MEMORY'));
    expect([v.capacity / PIECE, addressOn('emu:0', v), valuesOf(v)]).toEqual([8, address, range(0, 8)]);
  });

  test('a vector that gets no new addresses moves into new storage', () => {
    const v = numbered(4, 'emu:0');
    for (let sizes = 0; sizes < 2; sizes++) failNext('emu:0', 'reserve');
    v.resize(9 * PIECE);
    expect([memoryStats('emu:0').usedBytes, valuesOf(piecesOf(v, 0, 5))]).toEqual([9 * PIECE_BYTES, [0, 1, 2, 3, 0]]);
  });
});

test('UVEC_CHECK finds a stray write after growth in place', async () => {
  const message = await inChild(
    ({ UVec, emulator, messageOf }) => {
      emulator.setPieceBytes(16);
      const v = UVec.zeros('int32', 16);
      v.read(() => {});
      v.resize(30);
      v.read((xs) => () => xs)()[29] = 1;
      return messageOf(() => v.read(() => {}));
    },
    undefined,
    { UVEC_CHECK: '1' },
  );
  expect(message).toMatch(/^ERR_UVEC_READONLY: UVEC_CHECK: byte 116 /);
});
