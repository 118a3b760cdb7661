// The shape of a launch. It is checked on every device, so that a mistake shows without a GPU too.
import { checkBoolean, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkRequiredOptions, type Names, optionNames } from '../errors/options.js';
import type { Grid } from '../run/packet.js';

export type Dimensions = number | readonly [x: number, y?: number, z?: number];

export type LaunchShape = (
  | {
      /** Rounded up to whole blocks, except for an `each` kernel. */ threads: number;
      block?: number;
      grid?: undefined;
    }
  | { grid: Dimensions; block: Dimensions; threads?: undefined }
) & {
  sharedBytes?: number;
  /** All blocks run at once, so that they can wait for each other with `cooperative_groups::this_grid().sync()`. */
  cooperative?: boolean;
};

export const LAUNCH_OPTIONS: Names = optionNames('threads', 'grid', 'block', 'sharedBytes', 'cooperative');

const MAX_GRID = [2 ** 31 - 1, 65535, 65535];
const MAX_BLOCK = [1024, 1024, 64];
const MAX_BLOCK_THREADS = 1024;
const DEFAULT_BLOCK = 256;

function checkCount(value: unknown, name: string, min: number, max: number): number {
  if (Number.isInteger(value) && (value as number) >= min && (value as number) <= max) return value as number;
  return fail('ARGUMENT', `${name} must be a whole number from ${min} to ${max}, not ${show(value)}.`);
}

function checkDimensions(value: unknown, name: string, limits: readonly number[]): number[] {
  if (!Array.isArray(value)) return [checkCount(value, name, 1, limits[0]), 1, 1];
  if (value.length > 3) fail('ARGUMENT', `${name} has at most three dimensions, not ${value.length}.`);
  return limits.map((max, axis) => checkCount(axis > 0 ? (value[axis] ?? 1) : value[0], name, 1, max));
}

/** Several times what the largest GPU holds at once, so that uneven calls still keep it busy. */
const ENOUGH_BLOCKS = 8192;
const CALLS_PER_THREAD = 4;

/** In a large launch of an `each` kernel, a thread makes several calls, which share the work of starting it. */
function blocksForEach(oneCallEach: number): number {
  return Math.max(Math.min(oneCallEach, ENOUGH_BLOCKS), Math.ceil(oneCallEach / CALLS_PER_THREAD));
}

export class CheckedShape {
  readonly #threads: number | undefined;
  readonly #grid: readonly number[] | undefined;
  readonly #block: readonly number[] | undefined;
  readonly #sharedBytes: number;
  readonly #cooperative: boolean;

  constructor(options: LaunchShape) {
    checkRequiredOptions(options, LAUNCH_OPTIONS, 'the launch options');
    const { threads, grid, block, sharedBytes = 0, cooperative = false } = options;
    if ((threads === undefined) === (grid === undefined) || (grid !== undefined && block === undefined)) {
      fail('ARGUMENT', 'a launch needs either threads, or grid and block.');
    }
    this.#cooperative = checkBoolean(cooperative, 'cooperative');
    this.#sharedBytes = checkCount(sharedBytes, 'sharedBytes', 0, 2 ** 20);
    if (block !== undefined) {
      if (grid === undefined) checkCount(block, 'block, with threads,', 1, MAX_BLOCK_THREADS);
      this.#block = checkDimensions(block, 'block', MAX_BLOCK);
      checkCount(this.#block[0] * this.#block[1] * this.#block[2], 'the threads of a block', 1, MAX_BLOCK_THREADS);
    }
    if (grid !== undefined) this.#grid = checkDimensions(grid, 'grid', MAX_GRID);
    else this.#threads = checkCount(threads, 'threads', 0, MAX_GRID[0] * (this.#block?.[0] ?? DEFAULT_BLOCK));
  }

  get empty(): boolean {
    return this.#threads === 0;
  }

  /** For an `each` kernel. */
  calls(): number {
    return this.#threads ?? fail('ARGUMENT', 'an each kernel is launched with threads, and not with a grid.');
  }

  /** For a kernel whose blocks can have so many threads. */
  gridFor(maxBlockThreads: number, isEach: boolean): Grid {
    const block = this.#block ?? [Math.min(DEFAULT_BLOCK, maxBlockThreads)];
    const blocks = Math.ceil((this.#threads as number) / block[0]);
    const grid = this.#grid ?? [isEach ? blocksForEach(blocks) : blocks];
    return { grid, block, sharedBytes: this.#sharedBytes, cooperative: this.#cooperative };
  }
}
