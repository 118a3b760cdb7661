// Arithmetic on sizes, which the planners and the compiler share.

/** Of a launch on a GPU, along its first axis. */
export const MOST_BLOCKS: number = 2 ** 31 - 1;

export const countOf = (shape: readonly number[]): number => shape.reduce((a, b) => a * b, 1);

/** Gives the least power of two that is not below `count`, or 1. */
export const powerOfTwoFrom = (count: number): number => (count <= 1 ? 1 : 2 ** Math.ceil(Math.log2(count)));

export const roundUp = (count: number, step: number): number => Math.ceil(count / step) * step;

export const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);
