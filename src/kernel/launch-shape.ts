// The shape of a launch. It is checked on every device, so that a mistake shows without a GPU too.
import type { Blocks } from '../compiler/compiler.js';
import { checkBoolean, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkRequiredOptions, type Names, optionNames } from '../errors/options.js';
import type { Grid } from '../run/packet.js';

export type Dimensions = number | readonly [x: number, y?: number, z?: number];

export type LaunchShape = (
  | {
      /** Rounded up to whole blocks, except for an `each` kernel. That may also take a shape, as `[height, width]`. */
      threads: number | readonly number[];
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

function checkAxes(sizes: readonly unknown[]): number[] {
  if (sizes.length < 1 || sizes.length > 3) fail('ARGUMENT', `threads has one to three sizes, not ${sizes.length}.`);
  return Array.from(sizes, (size) => checkCount(size, 'each size of threads', 0, 2 ** 32 - 1));
}

export class CheckedShape {
  /** The sizes, if `threads` is a shape. */
  readonly axes: readonly number[] | undefined;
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
    else {
      if (Array.isArray(threads)) this.axes = checkAxes(threads);
      const count = this.axes ? this.axes.reduce((a, b) => a * b) : threads;
      this.#threads = checkCount(count, 'threads', 0, MAX_GRID[0] * (this.#block?.[0] ?? DEFAULT_BLOCK));
    }
  }

  get empty(): boolean {
    return this.#threads === 0;
  }

  /** For an `each` kernel. */
  calls(): number {
    return this.#threads ?? fail('ARGUMENT', 'an each kernel is launched with threads, and not with a grid.');
  }

  /** Throws unless it suits a kernel. `rank` is the length of the pattern that an `each` function begins with, or 0. */
  checkFor(kernel: string, rank: number | undefined): void {
    if (rank !== undefined) this.calls();
    if ((this.axes?.length ?? 0) === (rank ?? 0)) return;
    const pattern = `[${['z', 'y', 'x'].slice(-(rank || (this.axes?.length as number))).join(', ')}]`;
    if (rank)
      fail('ARGUMENT', `kernel ${kernel} takes ${pattern} first, so threads must be an array of ${rank} sizes.`);
    fail(
      'ARGUMENT',
      `threads must be a number: only an each function that takes ${pattern} first has a shape, and kernel ${kernel} does not.`,
    );
  }

  /** A call's place along each axis. */
  placeOf(call: number): number[] {
    const place = [call];
    for (const size of this.axes?.slice(1).reverse() ?? [])
      place.splice(0, 1, Math.floor(place[0] / size), place[0] % size);
    return place;
  }

  /** The threads of a block that were asked for. */
  get blockThreads(): number | undefined {
    return this.#block?.[0];
  }

  /** For a kernel whose blocks can have so many threads. An `each` kernel brings its own `blocks`. */
  gridFor(maxBlockThreads: number, own?: Blocks): Grid {
    const block = own ? [own.threads] : (this.#block ?? [Math.min(DEFAULT_BLOCK, maxBlockThreads)]);
    const grid = this.#grid ?? [own?.blocks ?? Math.min(Math.ceil((this.#threads as number) / block[0]), MAX_GRID[0])];
    return { grid, block, sharedBytes: own?.privateBytes || this.#sharedBytes, cooperative: this.#cooperative };
  }
}
