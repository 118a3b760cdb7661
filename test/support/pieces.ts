// For tests of paged mirrors. They count bytes, so they dispose every vector.
import { type Device, memoryStats, type ReadonlyUVec, setMemoryLimit, trim, UVec } from 'uvec';
import { setPieceBytes } from 'uvec/emulator';
import { beforeEach, onTestFinished } from 'vitest';
import { allDevices } from './devices.js';
import { owned } from './vectors.js';

export const MiB = 2 ** 20;
/** A real GPU's. */
export const PIECE_BYTES = 2 * MiB;
/** In `int32` elements. */
export const PIECE = PIECE_BYTES / 4;

/** Pages vectors from two pieces on, in the tests of the enclosing block. Each starts with empty caches. */
export function pageShortVectors(): void {
  beforeEach(() => {
    setPieceBytes(PIECE_BYTES);
    for (const device of allDevices) trim(device);
    return () => setPieceBytes(null);
  });
}

export const usedPieces = (device: Device) => memoryStats(device).usedBytes / PIECE_BYTES;

export function limitToPieces(device: Device, pieces: number, spill = true): void {
  setMemoryLimit(device, pieces * PIECE_BYTES, { spill });
  onTestFinished(() => setMemoryLimit(device, Number.POSITIVE_INFINITY));
}

/** Each piece holds its own number. */
export function numbered(pieces: number, device: Device = 'cpu'): UVec<'int32'> {
  const v = owned(UVec.uninitialized('int32', pieces * PIECE, { device }));
  for (const [index, piece] of v.chunks(PIECE).entries()) piece.fill(index, { device });
  return v;
}

export const piecesOf = (v: UVec<'int32'>, begin: number, end: number) => v.view(begin * PIECE, end * PIECE);

/** The value of each piece, or NaN where its first, middle and last elements differ. It moves no data. */
export function valuesOf(v: ReadonlyUVec<'int32'>): number[] {
  return v.chunks(PIECE).map((piece) => {
    const [first, ...others] = [0, piece.length >> 1, piece.length - 1].map((index) => piece.get(index));
    return others.every((value) => value === first) ? first : Number.NaN;
  });
}
