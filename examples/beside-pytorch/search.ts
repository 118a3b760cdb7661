import type { Tensor, UVec } from 'uvec';
import { lazy, nearest } from 'uvec/ops';

/**
 * Finds for each query the `k` rows with the highest cosine similarity, among those of `category` that cost less than
 * `limit`. The best comes first, and the lists are shorter than `k` if fewer rows pass.
 */
export function search(
  embeddings: Tensor<'float16' | 'float32'>,
  categories: UVec<'int32'>,
  prices: UVec<'float32'>,
  queries: Tensor<'float16' | 'float32'>,
  category: number,
  limit: number,
  k: number,
): { indices: number[][]; scores: number[][] } {
  const mask = lazy(
    { categories, prices, category, limit },
    ({ categories, prices, category, limit }) => categories === category && prices < limit,
  );

  using best = nearest(queries, embeddings, k, { metric: 'cosine', mask });
  const [indices, scores] = [best.indices.toArray<number[][]>(), best.scores.toArray<number[][]>()];

  // If fewer than k rows pass, every query's list is padded alike with an index that no row has.
  const found = indices[0]?.findIndex((index) => index >= embeddings.shape[0]);
  if (found >= 0) for (const list of [...indices, ...scores]) list.length = found;
  return { indices, scores };
}
