// A user's kernel that takes names from its own module and from another.
import { kernel, UVec } from 'uvec';
import { Mode, PRIME, squares, WIDTH } from './field.js';

const SHIFT = -2;

const sums = kernel({
  name: 'sums',
  params: { out: { overwrite: 'int32' }, mode: 'int32' },
  uses: () => [Mode, PRIME, squares, WIDTH, SHIFT],
  each(i, { out, mode }) {
    const parts = new Int32Array(WIDTH);
    const scaled = (value: number) => (mode === Mode.Doubled ? 2 * value : value);
    function shifted(value: number) {
      return value + SHIFT * Number((PRIME + 1n) % PRIME);
    }
    parts[WIDTH - 1] = scaled(squares(i - 1));
    out[i] = shifted(parts[WIDTH - 1]) + 2 * i;
  },
});

export function results(): string {
  const out = UVec.zeros('int32', 4);
  sums.launch({ out, mode: Mode.Doubled }, { device: 'cpu', threads: 4 });
  return out.toTypedArray().join();
}
