// Searching for a batch of documents, and counting how many are found in the rows where they belong.
import { type Device, deviceStatus, kernel, type ReadonlyUVec, UVec } from 'uvec';
import { topK } from 'uvec/ops';
import { DIMENSIONS, embed } from './embeddings.js';

export interface Batch {
  device: Device;
  matrix: UVec<'float16'>;
  /** The first of `count` documents. */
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

/** One call for each pair of a query and a row. */
const score = kernel({
  name: 'score',
  params: {
    matrix: { read: 'float16' },
    queries: { read: 'float32' },
    scores: { overwrite: 'float32' },
    rows: 'int32',
    width: 'int32',
  },
  each(i, { matrix, queries, scores, rows, width }, { fromFloat16 }) {
    const row = (i % rows) * width;
    const query = Math.floor(i / rows) * width;
    let product = 0;
    for (let at = 0; at < width; at++) product += fromFloat16(matrix[row + at]) * queries[query + at];
    scores[i] = product;
  },
});

/** For each of `count` documents from `document`, the row that is most like a query for it. */
export function bestRows(device: Device, matrix: ReadonlyUVec<'float16'>, document: number, count: number): Match[] {
  // Rows that other threads append from now on are left to the next search.
  const rows = matrix.length / DIMENSIONS;
  const queries = UVec.from(embed(document, count, BLUR), { device });
  const scores = UVec.uninitialized('float32', count * rows, { device });
  const temporaries: { dispose(): void }[] = [queries, scores];
  try {
    score.launch({ matrix, queries, scores, rows, width: DIMENSIONS }, { device, threads: scores.length });
    const { values, indices } = topK(scores.tensor([count, rows]), 1, { axis: 1 });
    temporaries.push(values, indices);
    // Only the best row of each query and its score are downloaded.
    const best = values.toTypedArray();
    return Array.from(indices.toTypedArray(), (row, at) => ({ row, score: best[at] }));
  } finally {
    for (const temporary of temporaries) temporary.dispose();
  }
}

function searchOn(device: Device, { matrix, document, count, row: firstRow }: PlacedBatch): number {
  const found = bestRows(device, matrix, document, count);
  return found.filter((match, at) => match.row === firstRow + at && match.score > GOOD_SCORE).length;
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
