import { Tensor } from 'uvec';
import { map, nearest, scatter, scope, sum } from 'uvec/ops';

export interface Clusters {
  centres: Tensor<'float32'>;
  labels: Tensor<'uint32'>;
  inertia: number;
}

/**
 * Runs Lloyd's k-means on the rows of `points`, on the device that holds them. An empty cluster keeps its centre.
 * The labels and the inertia are those of the final centres. The caller disposes `centres` and `labels`.
 */
export function kmeans(points: Tensor<'float32'>, initial: Tensor<'float32'>, iterations: number): Clusters {
  const [k, d] = initial.shape;
  const { device } = points;
  const centres = initial.contiguous({ device });

  for (let i = 0; i < iterations; i++) {
    // A scope frees only the results of operations, so these two need `using`.
    using sums = Tensor.zeros('float32', [k, d], { device });
    using counts = Tensor.zeros('int32', [k, 1], { device });
    scope(() => {
      const labels = nearest(points, centres, 1).indices.reshape([-1]);
      scatter(sums, labels, points, { reduce: 'add' });
      scatter(counts, labels, 1, { reduce: 'add' });
      map({ sums, counts, centres }, ({ sums, counts, centres }) => (counts > 0 ? sums / counts : centres), {
        out: centres,
      });
    });
  }

  return scope(() => {
    const { indices, scores } = nearest(points, centres, 1);
    return { centres, labels: indices.reshape([-1]), inertia: sum(scores).get(0) };
  });
}
