import { helper, parallelSum } from 'uvec';

export enum Mode {
  Plain,
  Doubled,
}

export const WIDTH = 4;
export const PRIME = 0xffffffff00000001n;

const square = (value: number) => value * value;

/** The sum of the squares of `WIDTH` numbers, from `first` on. */
export const squares = helper(
  (first: number) => parallelSum(WIDTH, (j) => square(first + j)),
  () => [parallelSum, WIDTH, square],
);
