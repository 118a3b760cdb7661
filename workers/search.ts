// The tasks of examples/search. Each ends by searching for its documents, and returns how many were where they belong.
import { type Device, type Handle, type ReadonlyUVec, UVec } from 'uvec';
import { BLOCK, bestMatch, Match } from '../examples/search/best-match.js';
import { DIMENSIONS, embed } from '../examples/search/embeddings.js';

export interface Task {
  device: Device;
  matrix: Handle<'float32'>;
  /** The first of `count` documents. */
  document: number;
  count: number;
  /** The row of the first document. An append learns it instead. */
  row?: number;
}

const BLUR = 0.3;
const GOOD_SCORE = 0.9;

function search(matrix: ReadonlyUVec<'float32'>, { device, document, count }: Task, firstRow: number): number {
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

export function query(task: Required<Task>): number {
  return search(UVec.attach(task.matrix), task, task.row);
}

export function append(task: Task): number {
  const matrix = UVec.attach(task.matrix);
  const start = matrix.append(embed(task.document, task.count));
  return search(matrix, task, start / DIMENSIONS);
}

export function update(task: Required<Task>): number {
  const { device, document, count, row } = task;
  const matrix = UVec.attach(task.matrix);
  matrix.view(row * DIMENSIONS, (row + count) * DIMENSIONS).copyFrom(embed(document, count), { device });
  return search(matrix, task, row);
}
