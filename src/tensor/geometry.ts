// Where the elements of a tensor lie in its vector.
import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';

export const MAX_RANK = 8;

function checkList(value: unknown, name: string, min: number): readonly number[] {
  if (!Array.isArray(value)) fail('ARGUMENT', `${name} must be an array of numbers, not ${show(value)}.`);
  if (value.length > MAX_RANK) fail('RANGE', `a tensor has at most ${MAX_RANK} dimensions, not ${value.length}.`);
  const list: number[] = [];
  for (let axis = 0; axis < value.length; axis++) {
    const item = value[axis];
    // Making the name for a message takes longer than the check.
    list.push(
      Number.isSafeInteger(item) && item > min && item !== 0 ? item : checkInteger(item, `${name}[${axis}]`, min),
    );
  }
  return list;
}

function rowMajor(shape: readonly number[]): readonly number[] {
  const strides = shape.map(() => 1);
  for (let axis = shape.length - 1; axis > 0; axis--) strides[axis - 1] = strides[axis] * Math.max(shape[axis], 1);
  return strides;
}

/** A shape for the `count` elements of `whose`, with its -1 worked out. */
export function completeShape(value: unknown, count: number, whose: string): number[] {
  const given = checkList(value, 'shape', -1);
  const known = given.filter((size) => size !== -1);
  if (known.length < given.length - 1) fail('ARGUMENT', `a shape has at most one -1, not [${given.join(', ')}].`);
  const shape = given.map((size) => (size === -1 ? count / known.reduce((a, b) => a * b, 1) : size));
  if (shape.every(Number.isInteger) && shape.reduce((a, b) => a * b, 1) === count) return shape;
  return fail('LENGTH', `the ${count} elements of ${whose} do not make [${given.join(', ')}].`);
}

/** All in elements. */
export class Geometry {
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;
  readonly count: number;
  /** Equal for equal shapes, and only for those. */
  readonly shapeName: string;
  /** Its elements follow one another in row-major order. */
  readonly isContiguous: boolean = true;
  /** The smallest range that holds its elements. */
  readonly begin: number = 0;
  readonly end: number = 0;
  #name: string | undefined;
  #frozen: Pick<Geometry, 'shape' | 'strides'> | undefined;

  constructor(shape: unknown, strides?: unknown, offset: unknown = 0) {
    this.shape = checkList(shape, 'shape', 0);
    this.strides =
      strides === undefined ? rowMajor(this.shape) : checkList(strides, 'strides', -Number.MAX_SAFE_INTEGER);
    if (this.strides.length !== this.shape.length) {
      fail('LENGTH', `the shape has ${this.shape.length} dimensions, but there are ${this.strides.length} strides.`);
    }
    this.offset = checkInteger(offset, 'the offset', 0);
    this.shapeName = this.shape.join(', ');
    this.count = this.shape.reduce((a, b) => a * b, 1);
    if (this.count === 0) return;
    const dense = strides === undefined ? this.strides : rowMajor(this.shape);
    this.isContiguous = this.shape.every((size, axis) => size === 1 || this.strides[axis] === dense[axis]);
    const reaches = this.shape.map((size, axis) => (size - 1) * this.strides[axis]);
    this.begin = reaches.reduce((sum, reach) => sum + Math.min(reach, 0), this.offset);
    this.end = reaches.reduce((sum, reach) => sum + Math.max(reach, 0), this.offset + 1);
  }

  /** Equal for equal shapes and strides, and only for those. */
  get name(): string {
    this.#name ??= `${this.shapeName} by ${this.strides.join()}`;
    return this.#name;
  }

  /** Copies for users. V8 is slow to work on frozen arrays. */
  get frozen(): Pick<Geometry, 'shape' | 'strides'> {
    this.#frozen ??= { shape: Object.freeze([...this.shape]), strides: Object.freeze([...this.strides]) };
    return this.#frozen;
  }

  checkFits(length: number): this {
    if (this.begin < 0 || this.end > length) {
      fail('RANGE', `the tensor reaches from element ${this.begin} to ${this.end - 1} of a vector of ${length}.`);
    }
    return this;
  }

  transpose(): Geometry {
    const axes = [...this.shape.keys()];
    if (axes.length < 2) fail('ARGUMENT', `transpose() needs two axes, but the shape is [${this.shapeName}].`);
    return this.permute([...axes.slice(0, -2), axes.length - 1, axes.length - 2]);
  }

  permute(axes: readonly number[]): Geometry {
    const order = axes.map((axis) => this.#checkAxis(axis));
    if (order.length !== this.shape.length || new Set(order).size !== order.length) {
      fail('ARGUMENT', `permute takes each of the ${this.shape.length} axes once, not ${show(axes)}.`);
    }
    const reorder = (list: readonly number[]): number[] => order.map((axis) => list[axis]);
    return new Geometry(reorder(this.shape), reorder(this.strides), this.offset);
  }

  slice(axis: number, begin: number, end: number, step: number): Geometry {
    const size = this.shape[this.#checkAxis(axis)];
    if (checkInteger(step, 'the step', -Number.MAX_SAFE_INTEGER) === 0) fail('RANGE', 'the step must not be 0.');
    const [lowest, highest] = step > 0 ? [0, size] : [-1, size - 1];
    checkInteger(begin, 'begin', lowest, highest);
    checkInteger(end, 'end', lowest, highest);
    const length = Math.max(Math.ceil((end - begin) / step), 0);
    const stride = this.strides[axis];
    const [shape, strides] = [[...this.shape], [...this.strides]];
    shape[axis] = length;
    if (length > 1) strides[axis] *= step;
    return new Geometry(shape, strides, length === 0 || this.count === 0 ? this.offset : this.offset + begin * stride);
  }

  at(index: number): Geometry {
    const [size, ...shape] = this.shape;
    if (!size) fail('RANGE', `a tensor of the shape [${this.shapeName}] has no index ${show(index)}.`);
    const step = checkInteger(index, 'the index', 0, size - 1) * this.strides[0];
    return new Geometry(shape, this.strides.slice(1), this.count === 0 ? this.offset : this.offset + step);
  }

  /** The same elements in the same row-major order. */
  reshape(given: unknown): Geometry {
    const shape = completeShape(given, this.count, `the shape [${this.shapeName}]`);
    if (this.isContiguous) return new Geometry(shape, undefined, this.offset);
    // From the fastest axis up, each new axis must divide a run of old axes that continue one another.
    const old = this.shape.map((size, axis) => ({ size, stride: this.strides[axis] })).filter(({ size }) => size > 1);
    let run = old.pop() as (typeof old)[0];
    const strides = shape.toReversed().map((size) => {
      while (run.size % size !== 0) {
        const next = old.pop() as typeof run;
        if (run.size > 1 && next.stride !== run.size * run.stride)
          fail(
            'ARGUMENT',
            `no strides give this tensor the shape [${shape.join(', ')}]. Call contiguous() first, which copies it.`,
          );
        run = run.size > 1 ? { size: run.size * next.size, stride: run.stride } : next;
      }
      const { stride } = run;
      run = { size: run.size / size, stride: stride * size };
      return stride;
    });
    return new Geometry(shape, strides.reverse(), this.offset);
  }

  positionOf(index: readonly number[]): number {
    const { shape, strides } = this;
    if (index.length !== shape.length) fail('ARGUMENT', `give ${shape.length} indices, not ${index.length}.`);
    if (this.count === 0) fail('RANGE', `a tensor of the shape [${this.shapeName}] has no elements.`);
    return shape.reduce(
      (position, size, axis) => position + checkInteger(index[axis], `index ${axis}`, 0, size - 1) * strides[axis],
      this.offset,
    );
  }

  /** Of the element that has this number in row-major order. */
  positionAt(number: number): number {
    return this.positionOf(rowMajor(this.shape).map((step, axis) => Math.floor(number / step) % this.shape[axis]));
  }

  #checkAxis(axis: number): number {
    return checkInteger(axis, 'an axis', 0, this.shape.length - 1);
  }
}
