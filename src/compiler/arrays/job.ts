// What uvec/ops asks of the generator of array kernels, and what it gets back.
import type { ScalarType } from '../../types/descriptors.js';
import type { Limits } from '../grid.js';
import type { Bytecode } from '../targets/cpu.js';
import type { Target } from '../variants.js';
import type { ElementFunction } from './element-function.js';

export type Shape = readonly number[];

/** Bytes of one of a command's operands. The generator only hands it back. */
export interface Part {
  readonly operand: number;
  readonly begin: number;
  readonly end: number;
}

/** The number at each place of a shape is `origin`, plus each coordinate times its stride. A missing stride is 0. */
export interface Numbering {
  readonly kind: 'numbering';
  readonly origin: number;
  readonly strides: readonly number[];
}

/** The elements of a part that a numbering names. */
export interface Elements extends Omit<Numbering, 'kind'> {
  readonly kind: 'elements';
  readonly dtype: ScalarType;
  readonly part: Part;
  /** An index moves its accesses by multiples of this. */
  readonly shiftedBy?: number;
}

/** One value for all places. It comes with each run, at this index among the command's numbers. */
export interface Given {
  readonly kind: 'given';
  readonly dtype: ScalarType;
  readonly index: number;
}

export interface Call {
  readonly kind: 'call';
  readonly dtype: ScalarType;
  readonly fn: ElementFunction;
  /** One for each of its parameters, and then its index if it uses that. */
  readonly inputs: readonly Source[];
}

export interface Conversion {
  readonly kind: 'conversion';
  readonly dtype: ScalarType;
  readonly inputs: readonly [Source];
}

/** What has a value at each place of a job's shape. One that is used twice is computed once. */
export type Source = Numbering | Elements | Given | Call | Conversion;
export type Values = Exclude<Source, Numbering>;

export type Code = { readonly ptx: string; readonly name: string } | { readonly bytecode: Bytecode };

export interface Launch {
  /** It is equal for launches that can run the same kernel, and only for those. */
  readonly key: string;
  generate(): Code;
  /** The number of calls comes last. */
  readonly args: Uint8Array;
  /** Where addresses go among the arguments. */
  readonly slots: readonly { readonly part: Part; readonly offset: number }[];
  /** Where the command's numbers go. Each has 8 bytes. */
  readonly numbers: readonly { readonly index: number; readonly offset: number }[];
  readonly blocks: number;
  readonly threads: number;
  readonly sharedBytes: number;
  /** About as many bytes as a copy would move in its time. It is `Infinity` if a user's loop decides that. */
  readonly cost: number;
}

/** The plan of a command on one device. */
export interface Planner {
  readonly target: Target;
  readonly limits: Omit<Limits, 'maxBlockThreads'>;
  readonly cores: number;
  readMathPtx(): string;
  scratch(bytes: number): Part;
  filled(bytes: number, byte?: number): Part;
  /** Its address, modulo 16. */
  phaseOf(part: Part): number;
  add(launch: Launch): void;
}

/** Numbers the places in row-major order, as if the shape had only the axes for which `counts` is true. */
export function numberingOf(shape: Shape, counts: (axis: number) => boolean = () => true): Numbering {
  const strides = shape.map(() => 0);
  for (let axis = shape.length - 1, stride = 1; axis >= 0; axis--) {
    if (!counts(axis)) continue;
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return { kind: 'numbering', origin: 0, strides };
}

export const elementsAt = ({ origin, strides }: Omit<Numbering, 'kind'>, dtype: ScalarType, part: Part): Elements => ({
  ...{ kind: 'elements', origin, strides, dtype, part },
});

/** All that these are made of, each after its inputs, and each once. */
export function sourcesIn(roots: readonly Source[], all = new Set<Source>()): Set<Source> {
  for (const source of roots) {
    if (all.has(source)) continue;
    if ('inputs' in source) sourcesIn(source.inputs, all);
    all.add(source);
  }
  return all;
}
