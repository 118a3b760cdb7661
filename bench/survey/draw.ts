// Random sizes, types and layouts, from which the features make their cases.
import type { ScalarType } from 'uvec';
import { Random } from '../../stress/random.js';
import type { Input } from './case.js';

export const COMMON_TYPES: ScalarType[] = ['float32', 'float32', 'float64', 'float16', 'uint8', 'int32', 'int64'];
const RARE_TYPES: ScalarType[] = ['bfloat16', 'int8', 'int16', 'uint16', 'uint32', 'uint64'];
const SCALES: Partial<Record<ScalarType, number>> = { int8: 2 ** 7, uint8: 2 ** 8, int16: 2 ** 15, uint16: 2 ** 16 };
const SMALLEST = 1000;

export const isFloat = (dtype: string): boolean => dtype.includes('float');
export const sizeOf = (shape: number[]): number => shape.reduce((a, b) => a * b, 1);

/** Dense, and by default with random values: floats from 0 to 1, and integers of up to 24 bits. */
export function input(dtype: ScalarType, shape: number[], more: Partial<Input> = {}): Input {
  const scale = isFloat(dtype) ? 1 : (SCALES[dtype] ?? 2 ** 24);
  const length = sizeOf(shape) + (more.offset ?? 0);
  return { dtype, values: 'random', scale, shift: 0, length, shape, offset: 0, ...more };
}

export const zeros = (dtype: ScalarType, shape: number[]): Input => input(dtype, shape, { scale: 0 });

export class Draw extends Random {
  /** The most elements that the area allows. */
  largest = SMALLEST;
  /** Whether the case is recorded, so that it must not wait for the device. */
  isRecorded = false;
  /** Whether to keep to dense vectors of `float32`, which can be set up without running any kernel. */
  isPlain = false;

  /** As likely in one decade as in another. */
  between(low: number, high: number): number {
    return Math.round(low * (Math.max(low, high) / low) ** (this.below(2 ** 20 + 1) / 2 ** 20));
  }

  /** A number of elements. Work that is `cost` times as slow as a copy gets so many times fewer at most. */
  size(cost = 1): number {
    const size = this.between(SMALLEST, this.largest / cost);
    return this.oneIn(4) ? 2 ** Math.max(10, Math.floor(Math.log2(size))) : size;
  }

  dtype(): ScalarType {
    return this.isPlain ? 'float32' : this.pick(this.oneIn(5) ? RARE_TYPES : COMMON_TYPES);
  }

  /** About `size` elements. Short axes are as likely as long ones, in any position. */
  shape(size: number, rank = this.isPlain ? 1 : this.pick([1, 1, 2, 2, 2, 3, 4])): number[] {
    if (rank === 1) return [size];
    const extent = this.between(2, size ** (this.oneIn(2) ? 1 / rank : 0.5));
    const shape = this.shape(Math.max(2, Math.floor(size / extent)), rank - 1);
    return shape.toSpliced(this.below(rank), 0, extent);
  }

  shuffled<T>(items: T[]): T[] {
    const keyed = items.map((item) => ({ item, key: this.below(2 ** 30) }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }

  /** Without gaps, but at times misaligned. */
  dense(dtype: ScalarType, shape: number[], more: Partial<Input> = {}): Input {
    return input(dtype, shape, { offset: !this.isPlain && this.oneIn(4) ? 1 + this.below(3) : 0, ...more });
  }

  /** With its axes in another order, its rows cut from longer ones, or every second element of them. */
  strided(dtype: ScalarType, shape: number[]): Input {
    const axes = [...shape.keys()];
    const kind = shape.length === 1 ? 'stepped' : this.pick(['permuted', 'permuted', 'cut', 'stepped']);
    const order = kind === 'permuted' ? this.shuffled(axes) : axes.toReversed();
    if (kind === 'permuted' && order.join() === axes.toReversed().join()) order.reverse();
    const strides = [...shape];
    let length = kind === 'stepped' ? 2 : 1;
    for (const axis of order) {
      strides[axis] = length;
      length *= shape[axis] + (kind === 'cut' && axis === order[0] ? 1 : 0);
    }
    return input(dtype, shape, { strides, length });
  }

  /** Of any rank and layout. */
  tensor(cost = 1, dtype = this.dtype()): Input {
    if (this.isPlain || !this.oneIn(4)) return this.dense(dtype, this.shape(this.size(cost)));
    return this.strided(dtype, this.shape(this.size(2 * cost)));
  }

  /** `null` takes the input as flat. */
  axis({ shape }: Input): number | null {
    return shape.length === 1 || this.oneIn(8) ? null : this.below(shape.length);
  }
}
