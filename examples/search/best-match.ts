// The kernel: PTX for a GPU (from best_match.cu), and the same in JavaScript for the host and emulated devices.
import { readFileSync } from 'node:fs';
import { kernel, struct } from 'uvec';
import { DIMENSIONS } from './embeddings.js';

// As in best_match.cu.
export const BLOCK = 256;
export const Match = struct({ row: 'uint32', score: 'float32' });

export const bestMatch = kernel({
  name: 'best_match',
  params: {
    // A span's length is read under the launch's lease. A count passed beside it could miss another thread's append.
    matrix: { read: 'float32', as: 'span' },
    queries: { read: 'float32' },
    matches: { overwrite: Match },
  },
  // This module runs from dist/, and the PTX is not copied there.
  ptx: readFileSync(new URL('../../../examples/search/generated/best_match.ptx', import.meta.url), 'utf8'),
  cpu({ matrix, queries, matches }) {
    const rows = matrix.length / DIMENSIONS;
    for (let query = 0; query < matches.length; query++) {
      let best = { row: 0, score: -2 };
      for (let row = 0; row < rows; row++) {
        let score = 0;
        for (let i = 0; i < DIMENSIONS; i++) score += matrix[row * DIMENSIONS + i] * queries[query * DIMENSIONS + i];
        if (score > best.score) best = { row, score };
      }
      matches.set(query, best);
    }
  },
});
