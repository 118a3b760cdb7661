// The tasks of examples/search. Each ends by searching for its documents.
import { task } from 'uvec/piscina';
import { DIMENSIONS, embed } from '../examples/search/embeddings.js';
import { type Batch, type PlacedBatch, search } from '../examples/search/search.js';

export const query = task(search);

export const append = task((batch: Batch): number => {
  const start = batch.matrix.append(embed(batch.document, batch.count));
  return search({ ...batch, row: start / DIMENSIONS });
});

export const update = task((batch: PlacedBatch): number => {
  const { device, matrix, document, count, row } = batch;
  matrix.view(row * DIMENSIONS, (row + count) * DIMENSIONS).copyFrom(embed(document, count), { device });
  return search(batch);
});
