// The type of a vector that cannot be written.
import type { Device } from '../device/devices.js';
import type { AsyncWaitOptions, WaitOptions } from '../device/steps.js';
import type { DType } from '../types/dtypes.js';
import type { ReadonlyHandle } from './handles.js';
import type { Lease } from './lease.js';
import type { ReadonlyTensor, TensorOptions } from './tensor/tensor.js';
import type { UVec } from './uvec.js';
import type { SplitOptions } from './views.js';

type Reading =
  | 'dtype'
  | 'length'
  | 'byteLength'
  | 'capacity'
  | 'begin'
  | 'isOwner'
  | 'isReadonly'
  | 'disposed'
  | 'read'
  | 'readAsync'
  | 'get'
  | 'getAsync'
  | 'copyTo'
  | 'copyToAsync'
  | 'toTypedArray'
  | 'toTypedArrayAsync'
  | 'arena'
  | 'clone'
  | 'cloneAsync'
  | 'equals'
  | 'equalsAsync'
  | 'hash'
  | 'hashAsync'
  | typeof Symbol.iterator
  | 'validOn'
  | 'prefetch'
  | 'evict'
  | 'evictAsync'
  | 'keepOn'
  | 'keepOnAsync'
  | 'keptOn'
  | 'toJSON'
  | 'transfers'
  | 'dispose'
  | typeof Symbol.dispose;

/** Writes fail to compile, and throw. Its views and handles are read-only too. */
export interface ReadonlyUVec<T extends DType = DType> extends Pick<UVec<T>, Reading> {
  readonly label: string | undefined;
  lease(mode: 'read', options?: WaitOptions & { device?: Device }): Lease<T, 'read'>;
  leaseAsync(mode: 'read', options?: AsyncWaitOptions & { device?: Device }): Promise<Lease<T, 'read'>>;
  share(): ReadonlyHandle<T>;
  readonly(): ReadonlyUVec<T>;
  view(begin: number, end?: number): ReadonlyUVec<T>;
  splitAt(mid: number): [ReadonlyUVec<T>, ReadonlyUVec<T>];
  split(parts: number, options?: SplitOptions): ReadonlyUVec<T>[];
  chunks(size: number): ReadonlyUVec<T>[];
  chunksExact(size: number): { chunks: ReadonlyUVec<T>[]; remainder: ReadonlyUVec<T> };
  tensor(shape: readonly number[], options?: TensorOptions): ReadonlyTensor<T>;
  reinterpret<U extends DType>(dtype: U): ReadonlyUVec<U>;
}
