// A kernel's parameters: their types, and how a launch's arguments become bytes and claims.

import { checkEntries, checkIdentifier, checkObject, isObject, show } from '../errors/checks.js';
import { fail, inContext } from '../errors/error.js';
import { type Claim, type Mode, type ModeName, READ } from '../lease/claim.js';
import { pooledZeros, writeCount } from '../native/struct.js';
import { elementsOf, type ReadonlyTensor, type Tensor } from '../tensor/tensor.js';
import type { DType, Input, Value } from '../types/dtypes.js';
import { checkSameType, elementLayout, referenceLayout } from '../types/elements.js';
import { type Layout, placeMembers } from '../types/layout.js';
import { soleMode } from '../vector/access.js';
import { type ArrayFor, modeNumber } from '../vector/lease.js';
import type { Region } from '../vector/region.js';
import type { ReadonlyUVec, UVec } from '../vector/uvec.js';

/** A vector arrives as a pointer, or with `as: 'span'` as a pointer and a count. */
export type VectorParam = ({ read: DType } | { write: DType } | { overwrite: DType }) & { as?: 'pointer' | 'span' };
export type Params = Record<string, DType | VectorParam>;

type VectorType<P> = Extract<P[keyof P & ModeName], DType>;

export type KernelArgs<P extends Params> = {
  [K in keyof P]: P[K] extends DType
    ? Input<P[K]>
    : P[K] extends { read: infer T extends DType }
      ? ReadonlyUVec<T> | ReadonlyTensor<T>
      : UVec<VectorType<P[K]>> | Tensor<VectorType<P[K]>>;
};

export type CpuArgs<P extends Params> = {
  [K in keyof P]: P[K] extends DType ? Value<P[K]> : ArrayFor<VectorType<P[K]>, keyof P[K] & ModeName>;
};

export interface Param {
  readonly name: string;
  readonly layout: Layout;
  /** Where it lies among the argument bytes. */
  readonly offset: number;
  /** For a vector. */
  readonly mode: Mode | undefined;
}

/** CUDA's limit. */
const MAX_ARGUMENT_BYTES = 4096;

function parseParam(name: string, type: unknown, isForEach: boolean): Omit<Param, 'offset'> {
  checkIdentifier(name, "a parameter's name");
  if (!isObject(type) || 'kind' in type) return { name, layout: elementLayout(type), mode: undefined };
  const { as = 'pointer', ...access } = type;
  const [mode, dtype] = soleMode(access, `parameter ${name}`);
  if (as !== 'pointer' && as !== 'span') fail('ARGUMENT', `as must be 'pointer' or 'span', not ${show(as)}.`);
  const number = modeNumber(mode);
  return { name, layout: referenceLayout(isForEach ? 'span' : as, dtype as DType), mode: number };
}

/** The arguments of one launch. */
export interface Bound {
  readonly args: DataView;
  /** For the vector parameters, in order. */
  readonly regions: readonly Region[];
  readonly claims: readonly Claim[];
}

export type BoundValues = Pick<Bound, 'args' | 'regions'>;

export class Signature {
  readonly params: readonly Param[];
  readonly vectors: readonly Param[];
  /** Where the number of calls lies among the argument bytes of an `each` kernel, after its parameters. */
  readonly callsOffset: number | undefined;
  /** Where the sizes of its `threads` lie, but for the first. They come before that number. */
  readonly sizeOffsets: readonly number[];
  readonly byteLength: number;
  readonly #names: ReadonlySet<string>;

  /** Only an `each` kernel has `axes`, which are those of its `threads`. Its vectors are all passed as spans. */
  constructor(params: Params, axes = 0) {
    const isForEach = axes > 0;
    const parsed = checkEntries(params, 'params', "{ x: { read: 'float32' } }").map(([name, type]) =>
      parseParam(name, type, isForEach),
    );
    const layouts = parsed.map(({ layout }) => layout);
    const hidden = Array.from({ length: axes }, (_, at) => elementLayout(at < axes - 1 ? 'uint32' : 'uint64'));
    const { offsets, end } = placeMembers([...layouts, ...hidden]);
    if (end > MAX_ARGUMENT_BYTES) {
      fail('LIMIT', `the parameters take ${end} bytes, past CUDA's ${MAX_ARGUMENT_BYTES}. Pass some in a vector.`);
    }
    this.params = parsed.map((param, index) => ({ ...param, offset: offsets[index] }));
    this.vectors = this.params.filter(({ mode }) => mode !== undefined);
    this.#names = new Set(parsed.map(({ name }) => name));
    this.callsOffset = isForEach ? offsets.at(-1) : undefined;
    this.sizeOffsets = offsets.slice(parsed.length, -1);
    this.byteLength = end;
  }

  /** Checks the arguments and takes their values. */
  bind(args: unknown): Bound {
    const given = checkObject(args, 'the arguments') as Record<string, unknown>;
    const view = this.newArguments();
    const regions = new Array<Region>(this.vectors.length);
    const claims = new Array<Claim>(this.vectors.length);
    for (let i = 0, vector = 0; i < this.params.length; i++) {
      const { name, layout, offset, mode } = this.params[i];
      const value = given[name];
      if (value === undefined) fail('ARGUMENT', `argument ${name} is missing.`);
      if (mode === undefined) {
        writeArgument(name, layout, view, offset, value);
        continue;
      }
      const region = elementsOf(value, name);
      checkSameType(region.layout, layout.target as Layout, name);
      regions[vector] = region;
      // What an `each` kernel does not store is kept, so it may follow the length.
      claims[vector++] = this.callsOffset === undefined ? region.userClaim(mode) : region.claim(mode);
    }
    let index = 0;
    for (const name in given) {
      if (name !== this.params[index++]?.name && !this.#names.has(name))
        fail('ARGUMENT', `there is no parameter ${show(name)}.`);
    }
    return { args: view, regions, claims };
  }

  newArguments(): DataView {
    const { buffer, byteOffset } = pooledZeros(this.byteLength);
    return new DataView(buffer, byteOffset, this.byteLength);
  }

  /** Under the leases, when the lengths are settled: gives each span its number of elements. */
  writeLengths(args: DataView, ranges: readonly { begin: number; end: number }[]): void {
    for (let i = 0; i < ranges.length; i++) {
      const { layout, offset } = this.vectors[i];
      if (layout.kind === 'span')
        writeCount(args, offset + 8, (ranges[i].end - ranges[i].begin) / (layout.target as Layout).size);
    }
  }
}

export function isReadOnly({ mode }: Param): boolean {
  return mode === READ;
}

function writeArgument(name: string, layout: Layout, view: DataView, offset: number, value: unknown): void {
  try {
    layout.write(view, offset, value);
  } catch (error) {
    throw inContext(error, `argument ${name}`);
  }
}
