// Mirrors take memory only for the pieces that are used.
import { accessOn, memoryStats, record, synchronize, trim, UVec } from 'uvec';
import { configure, failNext, failNextRemap, lose, setPieceBytes } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, addOn } from '../support/kernels.js';
import { otherLibrary } from '../support/other-library.js';
import {
  MiB,
  numbered,
  PIECE,
  PIECE_BYTES,
  pageShortVectors,
  piecesOf,
  usedPieces,
  valuesOf,
} from '../support/pieces.js';
import { slowCopy, slowFill } from '../support/slow.js';
import { testOnLinux } from '../support/system.js';
import { holdInWorker } from '../support/threads.js';
import { owned, range, seenOn } from '../support/vectors.js';

const outOfMemory = refusal('OUT_OF_MEMORY');

describe.each(accelerators)('at the usual sizes, on %s', (device) => {
  const LENGTH = 2 ** 30;
  const window = (v: UVec<'int32'>) => v.view(LENGTH / 2 + 100, LENGTH / 2 + 1124);

  test.each(forms)('reading 4 KiB of 4 GiB on the host takes and pins one piece, %s', async (_, call) => {
    const v = owned(UVec.uninitialized('int32', LENGTH, { device }));
    expect(memoryStats(device).usedBytes).toBe(v.byteLength);
    window(v).fill(7, { device });
    const before = memoryStats('cpu');
    expect(await call(window(v), 'read', (xs: Int32Array) => [...new Set(xs)])).toEqual([7]);
    const after = memoryStats('cpu');
    expect(after.usedBytes - before.usedBytes).toBe(PIECE_BYTES);
    expect(after.pinnedBytes - before.pinnedBytes).toBeLessThanOrEqual(2 * PIECE_BYTES);
  });

  test('a kernel on 4 KiB of 4 GiB takes one piece of the GPU', () => {
    const v = owned(UVec.zeros('int32', LENGTH));
    const { pinnedBytes } = memoryStats('cpu');
    addOn(device, window(v), 3);
    expect([usedPieces(device), window(v).get(1023), v.get(0)]).toEqual([1, 3, 0]);
    expect(memoryStats('cpu').pinnedBytes - pinnedBytes).toBeLessThanOrEqual(2 * PIECE_BYTES);
  });

  test('a vector is paged from 64 MiB, and counts no more than its capacity', () => {
    const [whole, paged] = [16 * MiB - 1, 16 * MiB + 1].map((length) => owned(UVec.zeros('int32', length)));
    addOn(device, whole.view(0, 1), 1);
    expect(memoryStats(device).usedBytes).toBe(whole.byteLength);
    whole.evict(device);
    addOn(device, paged.view(paged.length - 1), 1);
    expect(memoryStats(device).usedBytes).toBe(4);
  });

  test.each(forms)('a first download of many pieces is one copy, %s', async (_, call) => {
    const v = numbered(48, device);
    trim('cpu');
    const ends = await call(v, 'read', (xs: Int32Array) => range(0, 48).map((piece) => xs[(piece + 1) * PIECE - 1]));
    expect([ends, v.transfers().toHost]).toEqual([range(0, 48), { count: 1, bytes: v.byteLength }]);
  });
});

test.each([64, 3072])("a lease's array over %i MiB can be cloned, and so can all of its buffer be viewed", (size) => {
  const v = owned(UVec.uninitialized('uint8', size * MiB));
  v.set(v.length - 1, 9);
  const lasts = v.read((xs) => [structuredClone(xs).at(-1), new Uint8Array(xs.buffer)[xs.byteOffset + xs.length - 1]]);
  expect(lasts).toEqual([9, 9]);
});

test('evictRange after each chunk frees the GPU, although the chunks share pieces', () => {
  configure('emu:0', { memoryBytes: 64 * MiB });
  const v = owned(UVec.zeros('uint8', 512 * MiB));
  for (const chunk of v.chunks(25e6).slice(0, 10)) {
    chunk.fill(1, { device: 'emu:0' });
    chunk.evictRange('emu:0');
  }
  expect([memoryStats('emu:0').reservedBytes, v.get(25e7 - 1)]).toEqual([10 * PIECE_BYTES, 1]);
});

test('calls on a vector with a little on a GPU take no more there than they need, and use the host if it is full', () => {
  configure('emu:0', { memoryBytes: 48 * MiB });
  const v = owned(UVec.zeros('int32', 16 * MiB));
  addOn('emu:0', v.view(0, 1), 1);
  v.reserve(10, { device: 'emu:0' });
  v.reserve(v.length);
  expect([owned(v.clone()).get(0), usedPieces('emu:0')]).toEqual([1, 1]);
  v.fill(2);
  expect(v.validOn()).toEqual(['cpu']);
  configure('emu:0', { memoryBytes: 128 * MiB });
  addOn('emu:0', v.view(0, 1), 1);
  expect([owned(v.clone()).get(0), usedPieces('emu:0')]).toEqual([3, 2]);
});

test('a GPU without virtual memory has whole mirrors', () => {
  const v = owned(UVec.zeros('int32', 16 * MiB));
  addOn('emu:3', v.view(0, 1), 1);
  expect([memoryStats('emu:3').usedBytes, v.append([2]), v.get(0)]).toEqual([64 * MiB, 16 * MiB, 1]);
});

test('a piece size must be a power of two', () => {
  expect(() => setPieceBytes(48)).toThrow(refusal('ARGUMENT'));
  expect(() => setPieceBytes(8)).toThrow(refusal('RANGE', 'ARGUMENT'));
});

describe.each(accelerators)('on %s', (device) => {
  pageShortVectors();

  describe.each(forms)('evictRange, %s,', (_, call) => {
    test('frees the pieces that lie wholly inside the view, and moves only those', async () => {
      const v = numbered(8, device);
      await call(v.view(PIECE + 1, 5 * PIECE - 1), 'evictRange', device);
      expect([usedPieces(device), usedPieces('cpu'), v.transfers().toHost.bytes]).toEqual([6, 2, 2 * PIECE_BYTES]);
      expect(v.chunks(2 * PIECE).map((part) => part.validOn())).toEqual([[device], ['cpu'], [device], [device]]);
      addOn(device, v, 1);
      expect([usedPieces(device), valuesOf(v)]).toEqual([8, range(1, 9)]);
    });

    test('waits for queued work, and not for a lease beside it', async () => {
      const v = numbered(4, device);
      const holder = await holdInWorker(piecesOf(v, 0, 2), 'write');
      slowFill(device, piecesOf(v, 2, 4), 9);
      await call(piecesOf(v, 2, 4).readonly(), 'evictRange', device);
      await holder.release();
      expect([usedPieces(device), valuesOf(v)]).toEqual([2, [0, 1, 9, 9]]);
    });

    test('waits for queued work that only reads the pieces', async () => {
      const [v, copy] = [numbered(8), numbered(2, device)];
      await v.prefetch(device);
      slowCopy(device, piecesOf(v, 6, 8), copy);
      await call(piecesOf(v, 4, 8), 'evictRange', device);
      trim(device);
      expect(valuesOf(copy)).toEqual([6, 7]);
    });

    test('frees a last piece that is short, and all of a mirror that is not paged', async () => {
      const [v, small] = [2.5 * PIECE, 10].map((length) => owned(UVec.full('int32', length, 4, { device })));
      await call(v.view(2 * PIECE), 'evictRange', device);
      await call(small.view(1), 'evictRange', device);
      expect(memoryStats(device).usedBytes).toBe(2 * PIECE_BYTES + 40);
      await call(small, 'evictRange', device);
      expect([usedPieces(device), valuesOf(v), small.get(9)]).toEqual([2, [4, 4, 4], 4]);
    });

    test("frees and unpins the host's pieces, unless they are the only copy", async () => {
      const v = numbered(4);
      await expect(call(piecesOf(v, 1, 3), 'evictRange', 'cpu')).rejects.toEqual(refusal('ARGUMENT'));
      await v.prefetch(device);
      const { pinnedBytes } = memoryStats('cpu');
      await call(piecesOf(v, 1, 3), 'evictRange', 'cpu');
      expect(usedPieces('cpu')).toBe(2);
      await expect.poll(() => memoryStats('cpu').pinnedBytes).toBeLessThanOrEqual(pinnedBytes - 2 * PIECE_BYTES);
      addOn(device, v, 1);
      expect(v.read((xs) => range(0, 4).map((piece) => xs[piece * PIECE]))).toEqual(range(1, 5));
    });

    test('is refused for a keepOn copy', async () => {
      const v = numbered(4);
      v.keepOn(device);
      await expect(call(piecesOf(v, 1, 3), 'evictRange', device)).rejects.toEqual(refusal('ARGUMENT'));
      expect(usedPieces(device)).toBe(4);
    });
  });

  test('what is written to freed host pieces at once is not wiped afterwards', async () => {
    const v = numbered(4);
    // The write has to overtake the thread that discards them, which it does in only some rounds.
    for (let round = 1; round <= 100; round++) {
      await v.prefetch(device);
      piecesOf(v, 1, 3).evictRange('cpu');
      piecesOf(v, 1, 3).fill(round, { device: 'cpu' });
      expect(seenOn(device, v.view(PIECE, PIECE + 1))).toEqual([round]);
      expect(valuesOf(v)).toEqual([0, round, round, 3]);
    }
  });

  test('an old array can be written after its pieces have been freed, and spoils nothing', async () => {
    const v = numbered(4);
    const old = v.write((xs) => () => xs)();
    await v.prefetch(device);
    piecesOf(v, 1, 3).evictRange('cpu');
    old.fill(-1, PIECE, 3 * PIECE);
    expect(valuesOf(v)).toEqual(range(0, 4));
    v.dispose();
    trim('cpu');
    expect(old.fill(5)[0]).toBe(5);
  });

  test('freed pieces are cached until trim, and used again before more is taken', () => {
    const v = numbered(8, device);
    v.view(0, 1).read(() => {});
    synchronize(device);
    const { reservedBytes } = memoryStats(device);
    piecesOf(v, 4, 8).evictRange(device);
    expect(memoryStats(device).reservedBytes).toBe(reservedBytes);
    const other = numbered(4, device);
    expect([memoryStats(device).reservedBytes, valuesOf(other)]).toEqual([reservedBytes, range(0, 4)]);
    synchronize(device);
    other.dispose();
    trim(device);
    expect(memoryStats(device).reservedBytes).toBeLessThanOrEqual(reservedBytes - 4 * PIECE_BYTES);
    expect(valuesOf(v)).toEqual(range(0, 8));
  });

  test("a host mirror takes over an earlier one's pinned pieces, and trim takes back those that it does not use", async () => {
    const first = numbered(8, device);
    first.read(() => {});
    first.dispose();
    const { reservedBytes } = memoryStats('cpu');
    const v = numbered(8, device);
    expect(piecesOf(v, 2, 3).read((xs) => xs[0])).toBe(2);
    expect([usedPieces('cpu'), memoryStats('cpu').reservedBytes]).toEqual([1, reservedBytes]);
    trim('cpu');
    expect(memoryStats('cpu').reservedBytes).toBeLessThanOrEqual(reservedBytes - 7 * PIECE_BYTES);
    expect(v.read((xs) => range(0, 8).map((piece) => xs[piece * PIECE]))).toEqual(range(0, 8));
  });

  test('copies in both directions cross pieces that were pinned one by one', () => {
    const [v, other] = [numbered(6), numbered(6, device)];
    for (const piece of v.chunks(PIECE)) addOn(device, piece.view(0, 1), 0);
    v.write((xs) => xs.fill(3));
    addOn(device, v, 1);
    expect(v.read((xs) => xs.every((x) => x === 4))).toBe(true);
    v.copyFrom(other, { device: 'cpu' });
    expect([v.validOn(), valuesOf(v)]).toEqual([['cpu'], range(0, 6)]);
  });

  test('scattered ranges take only their own pieces', () => {
    const v = numbered(8, device);
    const rows = range(0, 40).map((row) => (row % 2 ? 1 : 6) * PIECE + 1000 * row);
    for (const at of rows) v.view(at, at + 10).fill(-at, { device: 'cpu' });
    expect(usedPieces('cpu')).toBe(2);
    addOn(device, v, 1);
    expect([usedPieces('cpu'), rows.map((at) => v.get(at + 9)), v.get(7 * PIECE)]).toEqual([
      2,
      rows.map((at) => 1 - at),
      8,
    ]);
  });

  describe.each(['lease', 'accessOn'])('the address that %s gives on the host', (how) => {
    /** One bare copy of all of it, back to the host through the GPU. */
    function copyBare(v: UVec<'int32'>, meanwhile = () => {}): number[] {
      const target = numbered(v.length / PIECE, device);
      const copy = (source: bigint) => {
        meanwhile();
        accessOn(device, { to: { write: target } }, ({ to }, { stream }) =>
          otherLibrary(device).upload(to.ptr.address, source, v.byteLength, stream),
        );
        synchronize(device);
      };
      if (how === 'accessOn') accessOn('cpu', { from: { read: v } }, ({ from }) => copy(from.ptr.address));
      else {
        const lease = v.lease('read');
        copy(lease.ptr.address);
        lease.release();
      }
      return valuesOf(target);
    }

    test('can be copied in one call after it was pinned in parts', async () => {
      const v = numbered(6);
      for (const piece of [1, 2, 4]) await piecesOf(v, piece, piece + 1).prefetch(device);
      expect(copyBare(piecesOf(v, 1, 6))).toEqual(range(1, 6));
    });

    test('can be copied in one call although a part is uploaded meanwhile', () => {
      const v = numbered(6);
      const upload = () => expect(seenOn(device, v.view(2 * PIECE, 2 * PIECE + 1))).toEqual([2]);
      expect(copyBare(piecesOf(v, 1, 5), upload)).toEqual(range(1, 5));
    });

    test('can be copied in one call after a first download', () => {
      expect(copyBare(numbered(12, device))).toEqual(range(0, 12));
    });
  });

  test('leases on chunks that share pieces soon stop unpinning each other', async () => {
    const v = numbered(12);
    for (let pass = 0; pass < 2; pass++) {
      for (const chunk of v.chunks(1.25 * PIECE)) {
        chunk.lease('write').release();
        await chunk.prefetch(device);
      }
    }
    expect(memoryStats('cpu').pinnedBytes).toBeGreaterThanOrEqual(v.byteLength);
  });

  test('a graph follows pieces that are freed between its runs', () => {
    const v = numbered(4);
    const part = piecesOf(v, 1, 3);
    const graph = owned(
      record(device, () => add.launch({ x: part, amount: 10, n: part.length }, { threads: part.length })),
    );
    graph.run();
    part.evictRange(device);
    graph.run();
    expect([usedPieces(device), valuesOf(v)]).toEqual([2, [0, 21, 22, 3]]);
  });

  test('chunks of a partly mirrored vector work on their own', () => {
    const v = numbered(6);
    addOn(device, piecesOf(v, 1, 2), 10);
    const chunks = v.intoChunks(1.5 * PIECE).map(owned);
    for (const chunk of chunks) addOn(device, chunk, 100);
    expect(chunks.flatMap((chunk) => [chunk.get(0), chunk.get(chunk.length - 1)])).toEqual([
      100, 111, 111, 102, 103, 104, 104, 105,
    ]);
  });
});

describe.each(allDevices)('creation on %s', (device) => {
  pageShortVectors();

  test('takes all of the capacity at once', () => {
    owned(UVec.zeros('int32', 1, { device, capacity: 5 * PIECE }));
    expect(usedPieces(device)).toBe(5);
  });

  test('fails at once for more than there is', () => {
    expect(() => UVec.uninitialized('uint8', 2 ** 41, { device })).toThrow(outOfMemory);
    expect(memoryStats(device)).toMatchObject({ usedBytes: 0, mirrors: 0 });
  });
});

describe.each(forms)('when the driver fails, %s,', (_, call) => {
  const device = 'emu:0';
  const launch = (x: UVec<'int32'>) =>
    call(add, 'launch', { x, amount: 10, n: x.length }, { device, threads: x.length });
  pageShortVectors();

  test.each([
    ['alloc', 1],
    ['map', 2],
    ['map', 3],
  ] as const)('a lease whose %s fails after %i calls changes nothing', async (fault, after) => {
    const v = numbered(12);
    await launch(piecesOf(v, 5, 6));
    failNext(device, fault, { after });
    await expect(launch(v)).rejects.toEqual(outOfMemory);
    const before = range(0, 12).map((value) => (value === 5 ? 15 : value));
    expect([usedPieces(device), valuesOf(v)]).toEqual([1, before]);
    await launch(v);
    expect(valuesOf(v)).toEqual(before.map((value) => value + 10));
  });

  test.each([
    ['once is paged in fewer', 1, 1],
    ['at every size is whole', 2, 4],
  ])('a mirror whose addresses are refused %s', async (_, refusals, pieces) => {
    const v = numbered(4);
    for (let count = 0; count < refusals; count++) failNext(device, 'reserve');
    await launch(piecesOf(v, 0, 1));
    expect([usedPieces(device), valuesOf(v)]).toEqual([pieces, [10, 1, 2, 3]]);
  });

  test('memory whose unmapping is refused is freed later', async () => {
    const v = numbered(4, device);
    await call(v, 'evict', device);
    for (let faults = 0; faults < 3; faults++) failNext(device, 'unmap');
    trim(device);
    expect(memoryStats(device).reservedBytes).toBe(4 * PIECE_BYTES);
    trim(device);
    expect([memoryStats(device).reservedBytes, valuesOf(v)]).toEqual([0, range(0, 4)]);
  });

  test('pieces whose pinning is refused are staged', async () => {
    const v = numbered(16, device);
    failNext(device, 'pin', { after: 2 });
    expect(await call(v, 'read', (xs: Int32Array) => range(0, 16).map((piece) => xs[piece * PIECE]))).toEqual(
      range(0, 16),
    );
    v.write(() => {});
    await launch(v);
    expect(valuesOf(v)).toEqual(range(10, 26));
  });

  test.each([0, 2])('a first download that is refused after %i steps is reported, and made again', async (after) => {
    const v = numbered(16, device);
    const firsts = (xs: Int32Array) => range(0, 16).map((piece) => xs[piece * PIECE]);
    failNext(device, 'copy', { after });
    await expect(call(v, 'read', firsts)).rejects.toEqual(refusal('DRIVER'));
    expect([v.validOn(), await call(v, 'read', firsts)]).toEqual([[device], range(0, 16)]);
  });

  test('a copy that is refused at its second registration goes on', async () => {
    const [v, source] = [numbered(4), owned(UVec.full('int32', 4 * PIECE, 7, { device }))];
    for (const piece of v.chunks(PIECE)) await piece.prefetch(device);
    failNext(device, 'copy', { after: 1 });
    await call(v, 'copyFrom', source, { device: 'cpu' });
    expect(valuesOf(v)).toEqual([7, 7, 7, 7]);
  });

  test('a lost GPU takes only its own pieces along', async () => {
    const v = numbered(4);
    await launch(piecesOf(v, 1, 2));
    lose(device);
    await expect(call(piecesOf(v, 1, 2), 'get', 0)).rejects.toEqual(refusal('DEVICE_LOST'));
    await call(v, 'append', [4]);
    expect([usedPieces(device), valuesOf(v.view(2 * PIECE))]).toEqual([0, [2, 3, 4]]);
  });
});

describe('on a GPU with few addresses', () => {
  // An emulated mirror takes 4 GiB where a real one takes 64, so 2^36 addresses stand for a real GPU's 2^40.
  testOnLinux.each([2 ** 36, 2 ** 40])(
    'of %i, many large vectors are all paged, and leave most of them free',
    async (addressBytes) => {
      const outcome = await inChild(({ UVec, emulator, memoryStats, load }, addressBytes) => {
        const addressesInUse = () =>
          1024 *
          load('node:fs')
            .readFileSync('/proc/self/status', 'utf8')
            .match(/VmSize:\s*(\d+)/)[1];
        emulator.configure('emu:0', { addressBytes });
        const vectors = Array.from({ length: 100 }, () => UVec.uninitialized('uint8', 2 ** 26));
        const before = addressesInUse();
        for (const v of vectors) v.view(0, 1).fill(1, { device: 'emu:0' });
        return { pieces: memoryStats('emu:0').usedBytes / 2 ** 21, share: (addressesInUse() - before) / addressBytes };
      }, addressBytes);
      expect(outcome.pieces).toBe(100);
      expect(outcome.share).toBeLessThan(0.6);
    },
  );

  test('the addresses of mirrors that have ended are freed for a new one', async () => {
    const pieces = await inChild(({ UVec, emulator, memoryStats }, pieceBytes) => {
      emulator.setPieceBytes(pieceBytes);
      emulator.configure('emu:0', { addressBytes: 20 * pieceBytes });
      UVec.uninitialized('uint8', 6 * pieceBytes, { device: 'emu:0' }).dispose();
      const v = UVec.uninitialized('uint8', 10 * pieceBytes);
      v.view(0, 1).fill(1, { device: 'emu:0' });
      return memoryStats('emu:0').usedBytes / pieceBytes;
    }, PIECE_BYTES);
    expect(pieces).toBe(1);
  });
});

describe.each(['cpu', 'emu:0'] as const)('on %s, a vector that outgrows its addresses keeps its contents', (device) => {
  pageShortVectors();

  test('when the system unmaps the target of a move and then refuses it', () => {
    const v = numbered(2, device);
    for (const piece of range(2, 12)) {
      failNextRemap();
      v.append(new Int32Array(PIECE).fill(piece), { device });
    }
    expect(valuesOf(v)).toEqual(range(0, 12));
  });
});

test('the emulator refuses memory that is not mapped', () => {
  const v = owned(UVec.zeros('int32', 16 * MiB));
  const lease = v.view(0, 1).lease('read', { device: 'emu:0' });
  const source = v.view(0, 2 * PIECE).lease('read');
  const upload = (bytes: number) =>
    otherLibrary('emu:0').upload(lease.ptr.address, source.ptr.address, bytes, lease.stream);
  expect(() => upload(PIECE_BYTES + 4)).toThrow('CUDA_ERROR_INVALID_VALUE');
  upload(PIECE_BYTES);
  lease.release();
  source.release();
});

test('a small vector gets the room that cached pieces hold', () => {
  setPieceBytes(PIECE_BYTES);
  onTestFinished(() => setPieceBytes(null));
  configure('emu:1', { memoryBytes: 4 * PIECE_BYTES });
  UVec.uninitialized('int32', 4 * PIECE, { device: 'emu:1' }).dispose();
  expect(memoryStats('emu:1').reservedBytes).toBe(4 * PIECE_BYTES);
  expect(owned(UVec.full('int32', 1, 3, { device: 'emu:1' })).get(0)).toBe(3);
});
