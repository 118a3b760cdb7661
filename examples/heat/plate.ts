// The plate and one step of its heat equation: PTX for a GPU (from diffuse.cu), and JavaScript for any other device.
import { readFileSync } from 'node:fs';
import { kernel } from 'uvec';

/** The steps are stable up to a quarter. */
export const RATE = 0.2;
export const BLOCK = [32, 8] as const;

/** It is cold but for a hot square in its middle, and a top edge that stays hot. */
export function initialPlate(size: number): Float32Array {
  const plate = new Float32Array(size * size).fill(1, 0, size);
  const [from, to] = [(3 * size) >> 3, (5 * size) >> 3];
  for (let y = from; y < to; y++) plate.fill(1, y * size + from, y * size + to);
  return plate;
}

export function diffuseOnCpu(from: ArrayLike<number>, to: Float32Array, size: number, rate: number): void {
  to.set(from);
  for (let y = 1; y < size - 1; y++) {
    for (let at = y * size + 1; at < (y + 1) * size - 1; at++) {
      to[at] += rate * (from[at - 1] + from[at + 1] + from[at - size] + from[at + size] - 4 * from[at]);
    }
  }
}

export const diffuse = kernel({
  name: 'diffuse',
  params: { from: { read: 'float32' }, to: { overwrite: 'float32' }, size: 'uint32', rate: 'float32' },
  // This module runs from dist/, and the PTX is not copied there.
  ptx: readFileSync(new URL('../../../examples/heat/generated/diffuse.ptx', import.meta.url), 'utf8'),
  cpu: ({ from, to, size, rate }) => diffuseOnCpu(from, to, size, rate),
});
