// A user's pool worker in TypeScript.
import type { UVec } from 'uvec';
import { task } from 'uvec/piscina';

enum Step {
  One = 1,
}

export default task(({ v }: { v: UVec<'int32'> }) => v.write((xs) => (xs[0] += Step.One)));
