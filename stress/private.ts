// For vectors that a thread makes for itself, so that it knows exactly what they hold.
import type { Lane, Steps } from './lane.js';
import type { Vector } from './plan.js';

export function* expectContents(lane: Lane, vector: Vector, expected: ArrayLike<number>): Steps {
  const values: Uint32Array = yield vector[lane.form('toTypedArray')]();
  const [found, wanted] = [values.join(' '), Array.from(expected).join(' ')];
  lane.expect(found === wanted, `${wanted} in a private vector, not ${found}`);
}

export function* owning<V extends { dispose(): void }>(vector: V, use: (vector: V) => Steps): Steps {
  try {
    yield* use(vector);
  } finally {
    vector.dispose();
  }
}
