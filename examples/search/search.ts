// Searching for a batch of documents, and counting how many are found in the rows where they belong.
import { type Device, deviceStatus, UVec } from 'uvec';
import { BLOCK, bestMatch, Match } from './best-match.js';
import { embed } from './embeddings.js';

export interface Batch {
  device: Device;
  matrix: UVec<'float32'>;
  /** The first of `count` documents. */
  document: number;
  count: number;
}

export interface PlacedBatch extends Batch {
  /** The row of the first document. */
  row: number;
}

const BLUR = 0.3;
const GOOD_SCORE = 0.9;

function searchOn(device: Device, { matrix, document, count, row: firstRow }: PlacedBatch): number {
  const queries = UVec.from(embed(document, count, BLUR), { device });
  const matches = UVec.uninitialized(Match, count, { device });
  try {
    bestMatch.launch({ matrix, queries, matches }, { device, grid: count, block: BLOCK });
    // Only the matches are downloaded: eight bytes a query.
    const found = [...matches.toTypedArray()];
    return found.filter(({ row, score }, index) => row === firstRow + index && score > GOOD_SCORE).length;
  } finally {
    queries.dispose();
    matches.dispose();
  }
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
