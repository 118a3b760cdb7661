// Synthetic embeddings. Each document is a number, which seeds a unit vector; two of those are nearly orthogonal.
import { type Device, UVec } from 'uvec';
import { convert } from 'uvec/ops';

export const DIMENSIONS = 64;
export const BATCH = 32;

/** From -0.5 to 0.5, and the same for the same seed. */
function noise(seed: number): number {
  let bits = Math.imul(seed ^ (seed >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) / 2 ** 32;
}

/** One row for each of `count` documents from `first`. With `blur`, rows that are only near theirs: queries. */
export function embed(first: number, count: number, blur = 0): Float32Array {
  const rows = new Float32Array(count * DIMENSIONS);
  for (let index = 0; index < count; index++) {
    const seed = (first + index) * DIMENSIONS;
    const row = Array.from({ length: DIMENSIONS }, (_, i) => noise(seed + i) + blur * noise(~(seed + i)));
    const norm = Math.hypot(...row);
    rows.set(
      row.map((value) => value / norm),
      index * DIMENSIONS,
    );
  }
  return rows;
}

/** The same as rows of the matrix, which take half the room. */
export function rowsFor(first: number, count: number, device: Device): UVec<'float16'> {
  const wide = UVec.from(embed(first, count), { device });
  try {
    return convert(wide, 'float16');
  } finally {
    wide.dispose();
  }
}

/** From 1 to 4. A search looks at one shelf, and each run of BATCH documents is on the next. */
export const shelfOf = (document: number): number => 1 + (Math.floor(document / BATCH) % 4);

/** Room for `most` rows, of which the first `count` hold the documents of their own numbers. */
export const shelvesFor = (count: number, most: number): UVec<'uint8'> =>
  UVec.from(Uint8Array.from({ length: most }, (_, row) => (row < count ? shelfOf(row) : 0)));
