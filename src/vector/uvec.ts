// The public face of a vector. Each group of methods has its logic in a module of its own, and src/tensor adds `tensor`.
import { type InspectOptionsStylized, inspect } from 'node:util';
import type { Device, DeviceOption } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { type ModeName, OVERWRITE, READ, WRITE } from '../lease/claim.js';
import { capacityOf } from '../residency/mirrors.js';
import type { DType, DTypeOf, HostArray, Input, ReadonlyHostArray, TypedArray, Value } from '../types/dtypes.js';
import type { DeviceSpan } from '../types/pointers.js';
import { type AsyncWaitOptions, run, runAsync, Wait, type WaitOptions } from '../wait/steps.js';
import { Arena } from './arena.js';
import { accessOnHost, accessOnHostAsync, callOnHost } from './callbacks.js';
import { equals, hash } from './compare.js';
import * as contents from './contents.js';
import type { CreateOptions } from './create.js';
import * as create from './create.js';
import { iterate, print, summarize, type VectorSummary } from './display.js';
import { fill } from './fill.js';
import * as growth from './growth.js';
import { attach, type Handle, type ReadonlyHandle, share, transfer } from './handles.js';
import { keptOn, setKeptOn } from './keep-on.js';
import { labelOf, setLabel } from './label.js';
import { type Lease, takeLease } from './lease.js';
import * as ownership from './ownership.js';
import { REGION, Region } from './region.js';
import * as residency from './residency.js';
import * as views from './views.js';
import { type WrapOptions, wrap as wrapMemory } from './wrap.js';

type Source<T extends DType> = ReadonlyHostArray<T> | ReadonlyUVec<T>;
export type AnyTypedArray = TypedArray | Uint8ClampedArray;
export type Typed<T extends DType> = CreateOptions & { dtype: T };

/** A vector that lives on the host and on GPUs at once, or a view of one. */
export class UVec<T extends DType = DType> {
  /** @internal */
  readonly [REGION]: Region;

  /** @internal */
  constructor(region: Region) {
    if (!(region instanceof Region)) fail('ARGUMENT', 'make a vector with UVec.zeros(), UVec.from() or their like.');
    this[REGION] = region;
  }

  static zeros<T extends DType>(dtype: T, length: number, options?: CreateOptions): UVec<T> {
    return new UVec(run(create.zeros(dtype, length, options)));
  }

  static full<T extends DType>(dtype: T, length: number, value: Input<T>, options?: CreateOptions): UVec<T> {
    return new UVec(run(create.full(dtype, length, value, options)));
  }

  /** Its elements are whatever the memory held. */
  static uninitialized<T extends DType>(dtype: T, length: number, options?: CreateOptions): UVec<T> {
    return new UVec(create.uninitialized(dtype, length, options));
  }

  static scalar<T extends DType>(dtype: T, value: Input<T>, options?: CreateOptions): UVec<T> {
    return UVec.full(dtype, 1, value, options);
  }

  /** A copy of a typed array, or of the values of an iterable. */
  static from<T extends DType>(source: HostArray<T> | Iterable<Input<T>>, options: Typed<T> & WaitOptions): UVec<T>;
  static from<A extends AnyTypedArray>(source: A, options?: CreateOptions & WaitOptions): UVec<DTypeOf<A>>;
  static from(source: unknown, options?: CreateOptions): unknown {
    return new UVec(run(create.from(source, Wait.from(options, true, create.FROM_OPTIONS), options)));
  }

  static fromAsync<T extends DType>(
    source: HostArray<T> | Iterable<Input<T>>,
    options: Typed<T> & AsyncWaitOptions,
  ): Promise<UVec<T>>;
  static fromAsync<A extends AnyTypedArray>(
    source: A,
    options?: CreateOptions & AsyncWaitOptions,
  ): Promise<UVec<DTypeOf<A>>>;
  static fromAsync(source: unknown, options?: CreateOptions): Promise<unknown> {
    return runAsync(() => create.from(source, Wait.from(options, false, create.FROM_OPTIONS), options)).then(wrap);
  }

  /** Adopts GPU memory that another library allocated. The vector of a read-only span is read-only. */
  static wrap<T extends DType>(span: DeviceSpan<T>, options: WrapOptions): UVec<T> {
    return new UVec(run(wrapMemory(span, options)));
  }

  /** The vector of a handle, in this thread. No data moves. */
  static attach<T extends DType>(handle: Handle<T>, dtype?: T): UVec<T>;
  static attach<T extends DType>(handle: ReadonlyHandle<T>, dtype?: T): ReadonlyUVec<T>;
  static attach(handle: unknown, dtype?: DType): unknown {
    return new UVec(attach(handle, dtype));
  }

  get dtype(): T {
    return this[REGION].layout.dtype as T;
  }

  get length(): number {
    return this[REGION].length;
  }

  get byteLength(): number {
    return this[REGION].byteLength;
  }

  /** The elements that there is room for. For a view, its length. */
  get capacity(): number {
    const region = this[REGION];
    return region.whole && !region.disposed ? capacityOf(region.held()) / region.layout.size : region.length;
  }

  /** Where a view begins in its vector, in elements. */
  get begin(): number {
    return this[REGION].begin / this[REGION].layout.size;
  }

  get arena(): Arena | undefined {
    return this.disposed ? undefined : Arena.ofVector(this[REGION].held().id);
  }

  /** Its name in traces and diagnostics, for all views and threads. */
  get label(): string | undefined {
    return labelOf(this[REGION]);
  }
  set label(label: string | undefined) {
    setLabel(this[REGION], label);
  }
  get isOwner(): boolean {
    return this[REGION].owner;
  }

  get isReadonly(): boolean {
    return !this[REGION].writable;
  }

  get disposed(): boolean {
    return this[REGION].disposed;
  }

  /** Calls `fn` with the elements, copied in first if they are stale. Other readers may run at the same time. */
  read<R>(fn: (array: ReadonlyHostArray<T>) => R, wait?: WaitOptions): R {
    return callOnHost(this[REGION], READ, fn as never, wait) as R;
  }

  /** As `read`, but alone in the range, and the other mirrors are stale afterwards. */
  write<R>(fn: (array: HostArray<T>) => R, wait?: WaitOptions): R {
    return callOnHost(this[REGION], WRITE, fn as never, wait) as R;
  }

  /** As `write`, but nothing is copied in: `fn` must set every element. */
  overwrite<R>(fn: (array: HostArray<T>) => R, wait?: WaitOptions): R {
    return accessOnHost(this[REGION], OVERWRITE, fn as never, wait) as R;
  }

  readAsync<R>(fn: (array: ReadonlyHostArray<T>) => R, wait?: AsyncWaitOptions): Promise<Awaited<R>> {
    return runAsync(() => accessOnHostAsync(this[REGION], READ, fn as never, wait)) as never;
  }

  writeAsync<R>(fn: (array: HostArray<T>) => R, wait?: AsyncWaitOptions): Promise<Awaited<R>> {
    return runAsync(() => accessOnHostAsync(this[REGION], WRITE, fn as never, wait)) as never;
  }

  overwriteAsync<R>(fn: (array: HostArray<T>) => R, wait?: AsyncWaitOptions): Promise<Awaited<R>> {
    return runAsync(() => accessOnHostAsync(this[REGION], OVERWRITE, fn as never, wait)) as never;
  }

  /** A lease that lasts until it is released. `device` is `'cpu'` by default. */
  lease<M extends ModeName>(mode: M, options?: DeviceOption & WaitOptions): Lease<T, M> {
    return run(takeLease(this[REGION], mode, Wait.from(options, true))) as never;
  }

  leaseAsync<M extends ModeName>(mode: M, options?: DeviceOption & AsyncWaitOptions): Promise<Lease<T, M>> {
    return runAsync(() => takeLease(this[REGION], mode, Wait.from(options, false)), true) as never;
  }

  /** Accepts a poisoned range as it is. */
  clearPoison(wait?: WaitOptions): void {
    run(residency.clearPoison(this[REGION], Wait.from(wait, true)));
  }

  clearPoisonAsync(wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => residency.clearPoison(this[REGION], Wait.from(wait, false)));
  }

  share(): Handle<T> {
    return share(this[REGION]) as Handle<T>;
  }

  /** As `share`, but the first to attach the handle becomes the owner. */
  transfer(): Handle<T> {
    return transfer(this[REGION]) as Handle<T>;
  }

  readonly(): ReadonlyUVec<T> {
    return new UVec<T>(views.readonly(this[REGION]));
  }

  /** On the owner, frees the vector for all threads. On anything else, lets go of this object only. */
  dispose(): void {
    this[REGION].dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  view(begin: number, end?: number): UVec<T> {
    return new UVec(this[REGION].slice(begin, end));
  }

  splitAt(mid: number): [UVec<T>, UVec<T>] {
    return views.splitAt(this[REGION], mid).map(wrap<T>) as [UVec<T>, UVec<T>];
  }

  /** Exactly `parts` views of near-equal length, the longer first. */
  split(parts: number, options?: views.SplitOptions): UVec<T>[] {
    return views.split(this[REGION], parts, options).map(wrap<T>);
  }

  /** The last may be short. */
  chunks(size: number): UVec<T>[] {
    return views.chunks(this[REGION], size).map(wrap<T>);
  }

  chunksExact(size: number): { chunks: UVec<T>[]; remainder: UVec<T> } {
    const { chunks, remainder } = views.chunksExact(this[REGION], size);
    return { chunks: chunks.map(wrap<T>), remainder: wrap(remainder) };
  }

  /** A view of the same bytes as another type. */
  reinterpret<U extends DType>(dtype: U): UVec<U> {
    return new UVec(views.reinterpret(this[REGION], dtype));
  }

  /** Consumes an owner, and gives adjacent owners of its memory, without a copy. */
  intoChunks(size: number, wait?: WaitOptions): UVec<T>[] {
    return run(ownership.intoChunks(this[REGION], size, Wait.from(wait, true))).map(wrap<T>);
  }

  get(index: number, wait?: WaitOptions): Value<T> {
    return contents.getNow(this[REGION], index, Wait.from(wait, true)) as Value<T>;
  }

  getAsync(index: number, wait?: AsyncWaitOptions): Promise<Value<T>> {
    return runAsync(() => contents.get(this[REGION], index, Wait.from(wait, false))) as never;
  }

  set(index: number, value: Input<T>, wait?: WaitOptions): void {
    run(contents.set(this[REGION], index, value, Wait.from(wait, true)));
  }

  setAsync(index: number, value: Input<T>, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => contents.set(this[REGION], index, value, Wait.from(wait, false)));
  }

  fill(value: Input<T>, options?: DeviceOption & WaitOptions): void {
    run(fill(this[REGION], value, Wait.from(options, true)));
  }

  fillAsync(value: Input<T>, options?: DeviceOption & AsyncWaitOptions): Promise<void> {
    return runAsync(() => fill(this[REGION], value, Wait.from(options, false)));
  }

  /** From a typed array or a vector of the same length and type. The two may overlap. */
  copyFrom(source: Source<T>, options?: DeviceOption & WaitOptions): void {
    run(contents.copyFrom(this[REGION], source, Wait.from(options, true)));
  }

  copyFromAsync(source: Source<T>, options?: DeviceOption & AsyncWaitOptions): Promise<void> {
    return runAsync(() => contents.copyFrom(this[REGION], source, Wait.from(options, false)));
  }

  copyTo(target: HostArray<T>, wait?: WaitOptions): void {
    run(contents.copyTo(this[REGION], target, Wait.from(wait, true)));
  }

  copyToAsync(target: HostArray<T>, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => contents.copyTo(this[REGION], target, Wait.from(wait, false)));
  }

  toTypedArray(wait?: WaitOptions): HostArray<T> {
    return run(contents.toTypedArray(this[REGION], Wait.from(wait, true))) as HostArray<T>;
  }

  toTypedArrayAsync(wait?: AsyncWaitOptions): Promise<HostArray<T>> {
    return runAsync(() => contents.toTypedArray(this[REGION], Wait.from(wait, false))) as never;
  }

  /** An independent copy, valid where this is. Nothing crosses the bus. */
  clone(wait?: WaitOptions): UVec<T> {
    return new UVec(run(ownership.clone(this[REGION], Wait.from(wait, true))));
  }

  cloneAsync(wait?: AsyncWaitOptions): Promise<UVec<T>> {
    return runAsync(() => ownership.clone(this[REGION], Wait.from(wait, false))).then(wrap<T>);
  }

  /** By the bits of the elements: a NaN equals the same NaN, and -0 is not 0. Padding does not count. */
  equals(other: ReadonlyUVec<T>, wait?: WaitOptions): boolean {
    return run(equals(this[REGION], other, Wait.from(wait, true)));
  }

  equalsAsync(other: ReadonlyUVec<T>, wait?: AsyncWaitOptions): Promise<boolean> {
    return runAsync(() => equals(this[REGION], other, Wait.from(wait, false)));
  }

  /** 64 bits, the same for equal vectors on every device. Not for cryptography. */
  hash(wait?: WaitOptions): bigint {
    return run(hash(this[REGION], Wait.from(wait, true)));
  }

  hashAsync(wait?: AsyncWaitOptions): Promise<bigint> {
    return runAsync(() => hash(this[REGION], Wait.from(wait, false)));
  }

  /** Holds no lease between elements, and gives each as it is at that moment. */
  [Symbol.iterator](): IterableIterator<Value<T>> {
    return iterate(this[REGION]) as IterableIterator<Value<T>>;
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptionsStylized): string {
    return print(this[REGION], options, inspect);
  }

  /** All threads see the new length. The capacity grows by half at least, and never shrinks. */
  resize(length: number, options?: growth.ResizeOptions & WaitOptions): void {
    run(growth.resize(this[REGION], length, Wait.from(options, true, growth.RESIZE_OPTIONS), options));
  }

  resizeAsync(length: number, options?: growth.ResizeOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() =>
      growth.resize(this[REGION], length, Wait.from(options, false, growth.RESIZE_OPTIONS), options),
    );
  }

  reserve(capacity: number, options?: DeviceOption & WaitOptions): void {
    run(growth.reserve(this[REGION], capacity, Wait.from(options, true)));
  }

  reserveAsync(capacity: number, options?: DeviceOption & AsyncWaitOptions): Promise<void> {
    return runAsync(() => growth.reserve(this[REGION], capacity, Wait.from(options, false)));
  }

  /** Atomic across threads. Gives the index of the first new element. */
  append(source: Source<T> | Iterable<Input<T>>, options?: DeviceOption & WaitOptions): number {
    return run(growth.append(this[REGION], source, Wait.from(options, true)));
  }

  appendAsync(source: Source<T> | Iterable<Input<T>>, options?: DeviceOption & AsyncWaitOptions): Promise<number> {
    return runAsync(() => growth.append(this[REGION], source, Wait.from(options, false)));
  }

  /** Keeps the capacity. */
  clear(wait?: WaitOptions): void {
    run(growth.resize(this[REGION], 0, Wait.from(wait, true)));
  }

  clearAsync(wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => growth.resize(this[REGION], 0, Wait.from(wait, false)));
  }

  shrinkToFit(options?: DeviceOption & WaitOptions): void {
    run(growth.shrinkToFit(this[REGION], Wait.from(options, true)));
  }

  shrinkToFitAsync(options?: DeviceOption & AsyncWaitOptions): Promise<void> {
    return runAsync(() => growth.shrinkToFit(this[REGION], Wait.from(options, false)));
  }

  /** Exchanges the storage of two whole vectors. Views and handles follow the vector, not the memory. */
  swap(other: UVec<T>, wait?: WaitOptions): void {
    run(growth.swap(this[REGION], other, Wait.from(wait, true)));
  }

  swapAsync(other: UVec<T>, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => growth.swap(this[REGION], other, Wait.from(wait, false)));
  }

  /** The GPU that holds most of this view now, or else `'cpu'`. An operation on it runs there by default. */
  get device(): Device {
    return residency.deviceOf(this[REGION]);
  }

  /** The devices that hold all of this view, `'cpu'` first. Work that is queued counts. */
  validOn(): Device[] {
    return residency.validOn(this[REGION]);
  }

  /** Makes it valid on a device in the background. The promise may be left unawaited. */
  prefetch(device: Device, wait?: AsyncWaitOptions): Promise<void> {
    return residency.prefetch(this[REGION], device, wait);
  }

  /** Frees the vector's mirror on a device, after moving to the host what only that holds. */
  evict(device: Device, wait?: WaitOptions): void {
    run(residency.evict(this[REGION], device, Wait.from(wait, true)));
  }

  evictAsync(device: Device, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => residency.evict(this[REGION], device, Wait.from(wait, false)));
  }

  /** As `evict`, for the pieces of a large vector's mirror that lie wholly inside this view. */
  evictRange(device: Device, wait?: WaitOptions): void {
    run(residency.evictRange(this[REGION], device, Wait.from(wait, true)));
  }

  evictRangeAsync(device: Device, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => residency.evictRange(this[REGION], device, Wait.from(wait, false)));
  }

  /**
   * Keeps a copy of the whole vector on a device, for all threads, or with null ends that. Every write
   * elsewhere queues the copy of its range, and that mirror is never spilled. It returns when the contents have arrived.
   */
  keepOn(device: Device | null, wait?: WaitOptions): void {
    run(setKeptOn(this[REGION], device, Wait.from(wait, true)));
  }

  keepOnAsync(device: Device | null, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => setKeptOn(this[REGION], device, Wait.from(wait, false)));
  }

  /** The device that `keepOn` has named, or null. */
  get keptOn(): Device | null {
    return keptOn(this[REGION]);
  }

  /** For `JSON.stringify`. It never gives the elements, and never throws. */
  toJSON(): VectorSummary<T> {
    return summarize(this[REGION]) as VectorSummary<T>;
  }

  /** The copies made to bring this vector's mirrors up to date, by all threads. */
  transfers(): residency.Transfers {
    return residency.transfers(this[REGION]);
  }
}

function wrap<T extends DType>(region: Region): UVec<T> {
  return new UVec(region);
}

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
  | 'device'
  | 'validOn'
  | 'prefetch'
  | 'evict'
  | 'evictAsync'
  | 'evictRange'
  | 'evictRangeAsync'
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
  split(parts: number, options?: views.SplitOptions): ReadonlyUVec<T>[];
  chunks(size: number): ReadonlyUVec<T>[];
  chunksExact(size: number): { chunks: ReadonlyUVec<T>[]; remainder: ReadonlyUVec<T> };
  reinterpret<U extends DType>(dtype: U): ReadonlyUVec<U>;
}
