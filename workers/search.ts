// The tasks of examples/search. Each ends by searching for its documents.
import { task } from 'uvec/piscina';
import { DIMENSIONS, rowsFor, shelfOf } from '../examples/search/embeddings.js';
import { type Batch, type PlacedBatch, search } from '../examples/search/search.js';

export const query = task(search);

/** Searches find new rows from here on. */
function listAndSearch(batch: PlacedBatch): number {
  batch.shelves.view(batch.row, batch.row + batch.count).fill(shelfOf(batch.document));
  return search(batch);
}

export const append = task((batch: Batch): number => {
  const rows = rowsFor(batch.document, batch.count, batch.device);
  const start = batch.matrix.append(rows);
  rows.dispose();
  return listAndSearch({ ...batch, row: start / DIMENSIONS });
});

export const update = task((batch: PlacedBatch): number => {
  const { device, matrix, document, count, row } = batch;
  const rows = rowsFor(document, count, device);
  matrix.view(row * DIMENSIONS, (row + count) * DIMENSIONS).copyFrom(rows, { device });
  rows.dispose();
  return listAndSearch(batch);
});
