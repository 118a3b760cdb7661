// N-dimensional views of vectors, and copies between them.

import type { InspectOptionsStylized, inspect } from 'node:util';
import type { Device, DeviceOption } from '../device/devices.js';
import { checkInteger, checkObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { DType, DTypeOf, HostArray, Input, Value } from '../types/dtypes.js';
import { type CreateOptions, full, zeros } from '../vector/create.js';
import { print } from '../vector/display.js';
import type { Handle, ReadonlyHandle } from '../vector/handles.js';
import { type Region, regionOf } from '../vector/region.js';
import type { AnyTypedArray, ReadonlyUVec, Typed } from '../vector/uvec.js';
import { UVec } from '../vector/uvec.js';
import { type AsyncWaitOptions, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { type FieldPath, type FieldType, fieldOf } from './field.js';
import { from, type Nested, type ShapeOption } from './from.js';
import { completeShape, Geometry } from './geometry.js';
import { contiguous, copyStrided, elementsInOrder, type Strided } from './strided.js';
import { type NestedValues, toArray } from './to-array.js';

export interface TensorOptions {
  /** In elements, and row-major by default. They may be negative, and zero in a tensor that is only read. */
  strides?: readonly number[];
  /** The element of the vector at which every index is 0. */
  offset?: number;
}

/** Travels as a vector's handle does. Its properties are private. */
export interface TensorHandle<H extends ReadonlyHandle = Handle> extends Required<TensorOptions> {
  readonly vector: H;
  readonly shape: readonly number[];
}

/** A tensor of a read-only vector. Any tensor can stand in for one. */
export type ReadonlyTensor<T extends DType = DType> = Tensor<T, ReadonlyUVec<T>>;

const OPTIONS = optionNames('strides', 'offset');

/** A view of a vector with up to 8 dimensions. It lasts as long as its `vector` does. */
export class Tensor<T extends DType = DType, V extends ReadonlyUVec<T> = UVec<T>> {
  readonly vector: V;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;
  readonly #strided: Strided;
  /** Whether a call has returned it as new. */
  #isOwner: boolean;

  /** @internal */
  constructor(vector: V, geometry: Geometry, hasFitted = false, isOwner = false) {
    if (!(geometry instanceof Geometry)) fail('ARGUMENT', 'make a tensor with the tensor() method of a vector.');
    const region = regionOf(vector, 'the vector');
    if (!hasFitted) geometry.checkFits(region.range().bytes / region.layout.size);
    this.vector = vector;
    this.shape = geometry.frozen.shape;
    this.strides = geometry.frozen.strides;
    this.offset = geometry.offset;
    this.#strided = { region, geometry };
    this.#isOwner = isOwner;
  }

  /** @internal */
  static stridedOf(value: unknown): Strided | undefined {
    return typeof value === 'object' && value !== null && #strided in value ? value.#strided : undefined;
  }

  /** @internal */
  static ownsVector(tensor: object): boolean {
    return #isOwner in tensor && tensor.#isOwner;
  }

  /** @internal */
  static adoptVector(tensor: object): void {
    if (#isOwner in tensor) tensor.#isOwner = true;
  }

  static zeros<T extends DType>(dtype: T, shape: readonly number[], options?: CreateOptions): Tensor<T> {
    const geometry = new Geometry(shape);
    return wrap({ region: run(zeros(dtype, geometry.count, options)), geometry });
  }

  static full<T extends DType>(
    dtype: T,
    shape: readonly number[],
    value: Input<T>,
    options?: CreateOptions,
  ): Tensor<T> {
    const geometry = new Geometry(shape);
    return wrap({ region: run(full(dtype, geometry.count, value, options)), geometry });
  }

  /** A copy of a typed array, or of nested arrays, which have the shape of their nesting unless one is given. */
  static from<T extends DType>(source: Nested<NoInfer<T>>, options: Typed<T> & ShapeOption & WaitOptions): Tensor<T>;
  static from<A extends AnyTypedArray>(
    source: A | readonly A[],
    options?: CreateOptions & ShapeOption & WaitOptions,
  ): Tensor<DTypeOf<A>>;
  static from(source: unknown, options?: CreateOptions): unknown {
    return wrap(run(from(source, options, true)));
  }

  static fromAsync<T extends DType>(
    source: Nested<NoInfer<T>>,
    options: Typed<T> & ShapeOption & AsyncWaitOptions,
  ): Promise<Tensor<T>>;
  static fromAsync<A extends AnyTypedArray>(
    source: A | readonly A[],
    options?: CreateOptions & ShapeOption & AsyncWaitOptions,
  ): Promise<Tensor<DTypeOf<A>>>;
  static fromAsync(source: unknown, options?: CreateOptions): Promise<unknown> {
    return runAsync(() => from(source, options, false)).then(wrap);
  }

  /** The tensor of a handle, in this thread. No data moves. */
  static attach<T extends DType>(handle: TensorHandle<Handle<T>>, dtype?: T): Tensor<T>;
  static attach<T extends DType>(handle: TensorHandle<ReadonlyHandle<T>>, dtype?: T): ReadonlyTensor<T>;
  static attach(handle: TensorHandle<ReadonlyHandle>, dtype?: DType): unknown {
    const { vector, shape, strides, offset } = checkObject(handle, "a tensor's handle");
    return UVec.attach(vector, dtype).tensor(shape, { strides, offset });
  }

  get dtype(): T {
    return this.vector.dtype;
  }

  /** That of its vector. */
  get device(): Device {
    return this.vector.device;
  }

  /** A view with another shape, in which one size may be -1. It is refused where it would need a copy. */
  reshape(shape: readonly number[]): Tensor<T, V> {
    return new Tensor(this.vector, this.#strided.geometry.reshape(shape));
  }

  /** The view at one index of the first axis, which has one dimension less. */
  at(index: number): Tensor<T, V> {
    return new Tensor(this.vector, this.#strided.geometry.at(index));
  }

  /** Axis N of the result is `axes[N]` of this. */
  permute(...axes: number[]): Tensor<T, V> {
    return new Tensor(this.vector, this.#strided.geometry.permute(axes));
  }

  /** The view with the last two axes exchanged. */
  transpose(...axes: never[]): Tensor<T, V> {
    if (axes.length > 0) fail('ARGUMENT', 'transpose() takes no axes, and exchanges the last two. Use permute().');
    return new Tensor(this.vector, this.#strided.geometry.transpose());
  }

  /** Every `step`th index from `begin` up to `end`, or with a negative step down to it. `end` is left out. If
   * `begin` is past `end` already, the slice is empty. */
  slice(axis: number, begin: number, end: number, step = 1): Tensor<T, V> {
    return new Tensor(this.vector, this.#strided.geometry.slice(axis, begin, end, step));
  }

  get(...index: number[]): Value<T> {
    return this.vector.get(this.#strided.geometry.positionOf(index));
  }

  async getAsync(...index: number[]): Promise<Value<T>> {
    return this.vector.getAsync(this.#strided.geometry.positionOf(index));
  }

  /** A copy of its own elements, in row-major order. */
  toTypedArray(wait?: WaitOptions): HostArray<T> {
    return run(elementsInOrder(this.#strided, Wait.from(wait, true))) as HostArray<T>;
  }

  toTypedArrayAsync(wait?: AsyncWaitOptions): Promise<HostArray<T>> {
    return runAsync(() => elementsInOrder(this.#strided, Wait.from(wait, false))) as never;
  }

  /** Its values, as `get` gives them, in plain arrays that are nested once for each axis. `A` names that nesting. */
  toArray<A extends NestedValues<T> = NestedValues<T>>(wait?: WaitOptions): A {
    return run(toArray(this.#strided, Wait.from(wait, true))) as A;
  }

  toArrayAsync<A extends NestedValues<T> = NestedValues<T>>(wait?: AsyncWaitOptions): Promise<A> {
    return runAsync(() => toArray(this.#strided, Wait.from(wait, false))) as Promise<A>;
  }

  /** Always a new row-major copy, whose `vector` is an owner. */
  contiguous(options?: DeviceOption & WaitOptions): Tensor<T> {
    return wrap(run(contiguous(this.#strided, Wait.from(options, true))));
  }

  contiguousAsync(options?: DeviceOption & AsyncWaitOptions): Promise<Tensor<T>> {
    return runAsync(() => contiguous(this.#strided, Wait.from(options, false))).then(wrap<T>);
  }

  share(): TensorHandle<ReturnType<V['share']>> {
    const { shape, strides, offset } = this;
    return { vector: this.vector.share() as ReturnType<V['share']>, shape, strides, offset };
  }

  /** Frees the vector of a tensor that a call has returned as new. On any other it does nothing. */
  dispose(): void {
    if (this.#isOwner) this.vector.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](
    _: number,
    options: InspectOptionsStylized,
    format: typeof inspect,
  ): string {
    const { region, geometry } = this.#strided;
    const head = `Tensor<${region.layout.name}>(${geometry.shapeName})`;
    return print(region, options, format, {
      head,
      length: geometry.count,
      positionOf: (at) => geometry.positionAt(at),
    });
  }
}

/** A tensor whose `dispose` frees the vector. */
export function owningTensor<T extends DType>(vector: UVec<T>, geometry: Geometry, hasFitted = false): Tensor<T> {
  return new Tensor<T>(vector, geometry, hasFitted, true);
}

export const ownsVector: (tensor: object) => boolean = Tensor.ownsVector;
export const adoptVector: (tensor: object) => void = Tensor.adoptVector;
export const asStrided: (value: unknown) => Strided | undefined = Tensor.stridedOf;

/** A vector's region, or that of the elements of a contiguous tensor. */
export function elementsOf(value: unknown, name: string): Region {
  const strided = asStrided(value);
  if (!strided) return regionOf(value, name);
  const { begin, end, isContiguous } = strided.geometry;
  if (!isContiguous)
    fail('ARGUMENT', `${name} is a tensor that is not contiguous. Pass its contiguous(), which is a copy.`);
  return strided.region.slice(begin, end);
}

function wrap<T extends DType>({ region, geometry }: Strided): Tensor<T> {
  return owningTensor(new UVec<T>(region), geometry);
}

function copy(source: unknown, target: unknown, wait: Wait): Steps<void> {
  const stridedOf = (value: unknown, name: string): Strided =>
    asStrided(value) ??
    fail('ARGUMENT', `${name} must be a Tensor, not ${show(value)}. Make one with a vector's tensor().`);
  return copyStrided(stridedOf(source, 'the source'), stridedOf(target, 'the target'), wait);
}

// Vectors are a layer below tensors, so they get their `tensor` and `field` methods here.
declare module '../vector/uvec.js' {
  interface UVec<T extends DType = DType> {
    /** Without `strides`, one size may be -1. */
    tensor(shape: readonly number[], options?: TensorOptions): Tensor<T>;
    /** One member of each struct. An array member adds its axes, and `'a.b'` names a member of a member. */
    field<D extends DType, P extends FieldPath<D>>(this: { dtype: D }, name: P): Tensor<FieldType<D, P>>;
  }
  interface ReadonlyUVec<T extends DType = DType> {
    tensor(shape: readonly number[], options?: TensorOptions): ReadonlyTensor<T>;
    field<D extends DType, P extends FieldPath<D>>(this: { dtype: D }, name: P): ReadonlyTensor<FieldType<D, P>>;
  }
}

function tensor(this: UVec, shape: unknown, options?: TensorOptions): Tensor {
  const { strides, offset = 0 } = checkOptions(options, OPTIONS);
  if (strides !== undefined || !Array.isArray(shape) || !shape.includes(-1))
    return new Tensor(this, new Geometry(shape, strides, offset));
  const { length } = regionOf(this, 'the vector').slice(0);
  const count = length - checkInteger(offset, 'the offset', 0, length);
  return new Tensor(this, new Geometry(completeShape(shape, count, 'the vector'), undefined, offset));
}

function field(this: UVec, name: unknown): Tensor {
  const { region, geometry } = fieldOf(regionOf(this, 'the vector'), name);
  return new Tensor(new UVec(region), geometry);
}

for (const [name, value] of Object.entries({ tensor, field }))
  Object.defineProperty(UVec.prototype, name, { value, writable: true, configurable: true });

/** Copies by index between two layouts of one shape. Gaps in the target keep their values. */
export function copyTensor<T extends DType>(
  source: ReadonlyTensor<T>,
  target: Tensor<T>,
  options?: DeviceOption & WaitOptions,
): void {
  run(copy(source, target, Wait.from(options, true)));
}

export function copyTensorAsync<T extends DType>(
  source: ReadonlyTensor<T>,
  target: Tensor<T>,
  options?: DeviceOption & AsyncWaitOptions,
): Promise<void> {
  return runAsync(() => copy(source, target, Wait.from(options, false)));
}
