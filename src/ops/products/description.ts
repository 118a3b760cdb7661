// All that the code of a tile kernel depends on. It is plain data, and its JSON is the kernel's key.

import { elementLayout } from '../../types/elements.js';

export const OPERAND_TYPES = ['int8', 'uint8', 'float16', 'bfloat16', 'float32', 'float64'] as const;
export type OperandType = (typeof OPERAND_TYPES)[number];
export type SumType = 'int32' | 'float32' | 'float64';

export const sumTypeOf = (type: OperandType): SumType =>
  type === 'float64' ? type : type.includes('int') ? 'int32' : 'float32';
export const bytesOf = (type: OperandType | SumType): number => elementLayout(type).size;

/** A tile lies in shared memory as lines of so many bytes, and one step of a kernel takes so many bytes of k. */
export const LINE = 128;

/** The instructions that multiply: plain ones, those of a warp's tensor cores, or Hopper's for four warps. */
export type Family = 'fma' | 'mma' | 'wgmma';

export interface Tiling {
  readonly family: Family;
  readonly m: number;
  readonly n: number;
  /** Those that multiply. They also load, unless there are further threads for that. */
  readonly threads: number;
  readonly loaders: number;
  /** So many of a block's threads, warps or groups of four warps lie along m. */
  readonly along: number;
  /** The steps whose operands shared memory holds at once. */
  readonly stages: number;
  /** The registers are limited so that a multiprocessor can hold so many blocks. */
  readonly blocksAtOnce: number;
}

/** How an operand's tile gets into shared memory. */
export interface Loading {
  /** Whether a line goes along k. Otherwise it goes along m or n, and the tile is a row of squares. */
  readonly isAlongK: boolean;
  /** A thread moves so many bytes at once. */
  readonly unit: number;
  /** As a copy in the background, with one load, or element by element with a warp along a line or across the lines. */
  readonly way: 'async' | 'whole' | 'along' | 'across';
}

export interface Storing {
  readonly kind: 'store';
  readonly targetType: OperandType | SumType;
  readonly biasType: OperandType | undefined;
  /** Whether the target's memory goes along m. */
  readonly isTransposed: boolean;
  /** A thread stores so many elements at once. */
  readonly width: number;
}

/** See ProductParams in native/kernels/ops/products.h. */
export interface Bounding {
  readonly kind: 'bound';
  readonly keyForm: number;
  readonly groupRows: number;
  readonly hasList: boolean;
}

export interface Description extends Tiling {
  readonly architecture: 50 | 80 | 90;
  readonly type: OperandType;
  readonly a: Loading;
  readonly b: Loading;
  /** How many of the batch's axes it goes through. */
  readonly batchRank: number;
  readonly ending: Storing | Bounding;
}

/** Whether the rows of `b` are those of a list. Such a kernel has no threads that only load. */
export const isListed = ({ ending }: Pick<Description, 'ending'>): boolean => ending.kind === 'bound' && ending.hasList;

/** The sums pass through shared memory at the end. These are their lines' count, length in bytes, and bytes each. */
export function sumsLayout({ m, n, type, ending }: Pick<Description, 'm' | 'n' | 'type' | 'ending'>): {
  lines: number;
  pitch: number;
  size: number;
} {
  const [isStored, isTransposed] = [ending.kind === 'store', ending.kind === 'store' && ending.isTransposed];
  const size = isStored ? bytesOf(sumTypeOf(type)) : 4;
  // The padding keeps a warp's accesses in different banks.
  return {
    lines: isTransposed ? n : m,
    pitch: (isTransposed ? m : n) * size + (isStored && !isTransposed ? 32 : 16),
    size,
  };
}

type Sized = Tiling & Pick<Description, 'type' | 'ending'>;

/** In shared memory, the barriers between loaders and the others come last. */
export function barriersOffset(description: Sized): number {
  const [{ m, n, threads, stages, ending }, { lines, pitch }] = [description, sumsLayout(description)];
  return Math.max(stages * (m + n) * LINE, lines * pitch + (ending.kind === 'bound' ? 4 * (threads + 3 * n) : 0));
}

export const sharedBytesOf = (description: Sized): number =>
  barriersOffset(description) + (description.loaders > 0 ? 16 * description.stages : 0);
