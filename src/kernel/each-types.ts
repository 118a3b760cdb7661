// The parameters of an `each` function, as TypeScript sees them.
import type { ModeName } from '../lease/claim.js';
import type { ArrayType, DType, PointerType, ScalarType, SpanType, StructType, Value } from '../types/dtypes.js';
import type { ArrayFor } from '../vector/lease.js';
import type { Params } from './params.js';

/**
 * The first parameter is a number, or with a shape as `threads` the pattern `[z, y, x]`, and TypeScript cannot infer
 * which. So it reads as both. The setter makes any number assignable to it, as `let k = i; k += 1` needs.
 */
export interface CallPlace {
  get index(): number & [number, number, number];
  set index(value: number);
}

interface Elements<T> extends Iterable<T> {
  readonly length: number;
  [index: number]: T;
}

type ReadonlyElements<T> = Readonly<Elements<T>>;

/** An element of a vector of records, or a part of one. It refers to the vector's memory. */
export type RecordIn<T extends DType> = T extends ScalarType
  ? Value<T>
  : T extends StructType<infer M>
    ? { -readonly [K in keyof M]: RecordIn<M[K]> }
    : T extends ArrayType<infer Of>
      ? RecordIn<Of>[]
      : never;

export type ReadonlyRecordIn<T extends DType> = T extends ScalarType
  ? Value<T>
  : T extends StructType<infer M>
    ? { readonly [K in keyof M]: ReadonlyRecordIn<M[K]> }
    : T extends ArrayType<infer Of>
      ? Readonly<FixedArray<ReadonlyRecordIn<Of>>>
      : never;

/** Unlike a readonly array, it can be passed to a helper that takes a plain one. */
interface FixedArray<T> extends Array<T> {}

type Vector<T extends DType, M extends ModeName> = T extends ScalarType
  ? ArrayFor<T, M>
  : M extends 'read'
    ? ReadonlyElements<ReadonlyRecordIn<T>>
    : Elements<RecordIn<T>>;

/** The second parameter. */
export type EachArgs<P extends Params> = {
  readonly [K in keyof P]: P[K] extends DType
    ? ReadonlyRecordIn<P[K]>
    : Vector<Extract<P[K][keyof P[K] & ModeName], DType>, keyof P[K] & ModeName>;
};

type Address = PointerType | SpanType;
type Addresses<P extends Params> = {
  [K in keyof P]: P[K] extends Address | { [M in ModeName]: Record<M, Address> }[ModeName] ? K : never;
}[keyof P];

/** Where the parameters are generic, TypeScript goes by the setter, and so allows any result. */
interface Results {
  plain: unknown;
  get refused(): 'each takes no pointer and no span';
  set refused(result: unknown);
}

/** What `each` returns is ignored. It is a text that no function returns where `kernel()` would refuse the parameters. */
export type EachResult<P extends Params> = Results[[Addresses<P>] extends [never] ? 'plain' : 'refused'];
