import type { Tensor, UVec } from 'uvec';
import { lazy, nearest, scope } from 'uvec/ops';

/**
 * Finds for each query the `k` rows with the highest cosine similarity, among those of `category` that cost less than
 * `limit`. The best comes first, and the lists are shorter than `k` if fewer rows pass.
 */
export function search<T extends 'float16' | 'float32'>(
  embeddings: Tensor<T>,
  categories: UVec<'int32'>,
  prices: UVec<'float32'>,
  queries: Tensor<T>,
  category: number,
  limit: number,
  k: number,
): { indices: number[][]; scores: number[][] } {
  const mask = lazy(
    { categories, prices, category, limit },
    ({ categories, prices, category, limit }) => categories === category && prices < limit,
  );

  const [indices, scores] = scope(() => {
    const best = nearest(queries, embeddings, k, { metric: 'cosine', mask });
    return [best.indices.toTypedArray(), best.scores.toTypedArray()];
  });

  // If fewer than k rows pass, every query's list is padded alike with an index that no row has.
  const found = indices.subarray(0, k).filter((index) => index < embeddings.shape[0]).length;
  const toLists = (flat: number[]) =>
    Array.from({ length: queries.shape[0] }, (_, q) => flat.slice(q * k, q * k + found));
  return { indices: toLists([...indices]), scores: toLists([...scores]) };
}
