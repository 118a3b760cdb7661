// Searching one shelf for a batch of documents, and counting how many are found in the rows where they belong.
import { type Device, deviceStatus, type ReadonlyUVec, Tensor, type UVec } from 'uvec';
import { convert, lazy, nearest, scope } from 'uvec/ops';
import { DIMENSIONS, embed, shelfOf } from './embeddings.js';

export interface Index {
  matrix: ReadonlyUVec<'float16'>;
  /** The shelf of each row, or 0 for one that is not listed yet. */
  shelves: ReadonlyUVec<'uint8'>;
}

export interface Batch {
  device: Device;
  matrix: UVec<'float16'>;
  shelves: UVec<'uint8'>;
  /** The first of `count` documents, which are on one shelf. */
  document: number;
  count: number;
}

export interface PlacedBatch extends Batch {
  /** The row of the first document. */
  row: number;
}

export interface Match {
  row: number;
  score: number;
}

const BLUR = 0.3;
const GOOD_SCORE = 0.9;

/** For each of `count` documents from `document`, the row on the shelf that is most like a query for it. */
export function bestRows(
  device: Device,
  { matrix, shelves }: Index,
  shelf: number,
  document: number,
  count: number,
): Match[] {
  const queries = Tensor.from(embed(document, count, BLUR), { shape: [count, DIMENSIONS], device });
  const mask = lazy({ shelves, shelf }, ({ shelves, shelf }) => shelves === shelf);
  try {
    return scope(() => {
      // The matrix is a vector, so the search takes the rows that it has now, however many others have appended.
      const { scores, indices } = nearest(convert(queries, 'float16'), matrix, 1, { metric: 'dot', mask, device });
      const best = scores.toTypedArray();
      return Array.from(indices.toTypedArray(), (row, at) => ({ row, score: best[at] }));
    });
  } finally {
    queries.dispose();
  }
}

function searchOn(device: Device, batch: PlacedBatch): number {
  const found = bestRows(device, batch, shelfOf(batch.document), batch.document, batch.count);
  return found.filter((match, at) => match.row === batch.row + at && match.score > GOOD_SCORE).length;
}

/** On the GPU while it lasts. It may fault in the middle of a search, which is then made again. */
export function search(batch: PlacedBatch): number {
  try {
    return searchOn(batch.device, batch);
  } catch (error) {
    if (deviceStatus(batch.device) !== 'lost') throw error;
    return searchOn('cpu', batch);
  }
}
