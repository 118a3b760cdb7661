// Vectors of records. Each member of numbers is an array of its own, which sees all of the vector's bytes as its elements.
import type { ArrayType, DType, ScalarType, StructType } from '../../../types/descriptors.js';
import { bytesOf } from '../../ir/ir.js';
import { type Location, refuse } from '../../refusal.js';
import type { ArrayInfo, Node, Parameter, Place } from '../graph.js';
import type { Arrays } from './arrays.js';
import type { Builder } from './builder.js';
import { countTo, elementOf, isArray, memberOf } from './members.js';
import { type Composite, fixed, type Operand, type Reference, refuseAs } from './operands.js';
import { numberIn } from './operators.js';

/** A longer array is copied in a loop. */
const MOST_UNROLLED = 16;

/** A part of some record. It lies `offset` bytes into the vector, plus each index times its stride. */
interface Part {
  readonly dtype: DType;
  /** Such as `ps[].position[]`. Parts with different paths never overlap. */
  readonly path: string;
  readonly offset: number;
  readonly indices: readonly Node[];
  readonly strides: readonly number[];
}

export function checkSupported(dtype: DType, name: string, at: Location): void {
  if (typeof dtype !== 'string' && (dtype.kind === 'pointer' || dtype.kind === 'span'))
    refuse(at, `${name} is a ${dtype.kind}, whose bounds cannot be trusted`, 'Pass a vector, or write CUDA source');
}

export function checkMember({ members }: StructType, name: string, title: string, at: Location): void {
  if (!Object.hasOwn(members, name))
    refuse(at, `${title} has no member ${name}`, `Use one of ${Object.keys(members).join(', ')}`);
}

/** The elements of 16-bit floats are their bits. */
export function vectorOf(builder: Builder, place: Place, dtype: ScalarType, more: Partial<ArrayInfo>): Node {
  const element = dtype.endsWith('float16') ? 'uint16' : dtype;
  return builder.addAtStart(
    { op: 'argument', place, element },
    { space: 'global', element, dtype, writable: false, ...more },
  );
}

export class Records {
  readonly #builder: Builder;
  readonly #arrays: Arrays;
  readonly #parameter: Parameter;
  readonly #place: Place;
  readonly #size: number;
  readonly #members = new Map<string, Node>();

  constructor(builder: Builder, arrays: Arrays, parameter: Parameter, place: Place) {
    this.#builder = builder;
    this.#arrays = arrays;
    this.#parameter = parameter;
    this.#place = place;
    this.#size = (parameter.dtype as StructType).size;
  }

  /** The vector itself. */
  get all(): Composite {
    const [builder, { name: title, dtype }] = [this.#builder, this.#parameter];
    return {
      op: 'composite',
      member: (name, at) =>
        name === 'length'
          ? fixed(builder.apply('length', this.#memberArray(title, 'uint8')))
          : refuse(at, `in a kernel a vector has no ${name}`, `Use ${title}[k] and ${title}.length`),
      element: (index, at) => {
        const indices = [builder.apply('asIndex', index)];
        return this.#reference({ dtype, path: `${title}[]`, offset: 0, indices, strides: [this.#size] }, at);
      },
    };
  }

  #memberArray(path: string, dtype: ScalarType): Node {
    const more = { writable: this.#parameter.access === 'write', perRecord: this.#size / bytesOf(dtype) };
    if (!this.#members.has(path)) this.#members.set(path, vectorOf(this.#builder, this.#place, dtype, more));
    return this.#members.get(path) as Node;
  }

  #reference(part: Part, at: Location): Reference {
    const [builder, { dtype, path, offset, indices, strides }] = [this.#builder, part];
    checkSupported(dtype, path, at);
    if (typeof dtype !== 'string')
      return { get: () => this.#record(part), set: (value, where) => this.#copy(part, value, where) };
    const elements = (bytes: number): Node => builder.constant(bytes / bytesOf(dtype));
    const index = indices.reduce(
      (sum, each, level) => builder.apply('+', builder.apply('*', each, elements(strides[level])), sum),
      elements(offset),
    );
    return this.#arrays.element(this.#memberArray(path, dtype), index, at);
  }

  #record(part: Part): Composite {
    const [builder, { dtype, path, offset, indices, strides }] = [this.#builder, part];
    const merging = {
      kind: `${path} ${offset} ${strides}`,
      parts: indices,
      depth: builder.depth,
      with: (merged: readonly Operand[]) => this.#record({ ...part, indices: merged as Node[] }),
    };
    if ((dtype as StructType).kind === 'struct') {
      const { members, offsets } = dtype as StructType;
      const member = (name: string, at: Location): Reference => {
        checkMember(dtype as StructType, name, path, at);
        const inner = { dtype: members[name], path: `${path}.${name}`, offset: offset + offsets[name] };
        return this.#reference({ ...part, ...inner }, at);
      };
      return { op: 'composite', isRecord: true, member, merging };
    }
    const { of, length, size } = dtype as ArrayType;
    const element = (index: Node, at: Location): Reference => {
      const [inner, constant] = [{ ...part, dtype: of, path: `${path}[]` }, numberIn(index) ?? NaN];
      if (Number.isInteger(constant) && constant >= 0 && constant < length)
        return this.#reference({ ...inner, offset: offset + (constant * size) / length }, at);
      const checked = builder.apply('asIndex', index, builder.constant(length));
      return this.#reference({ ...inner, indices: [...indices, checked], strides: [...strides, size / length] }, at);
    };
    const member = (name: string, at: Location): Reference =>
      name === 'length'
        ? fixed(builder.constant(length))
        : refuse(at, `in a kernel an array has no ${name}`, 'Use for…of, or an index');
    return { op: 'composite', isRecord: true, member, element, length, merging };
  }

  /** Member by member, from anything of the same form. */
  #copy(part: Part, source: Operand, at: Location): void {
    const [builder, arrays, target] = [this.#builder, this.#arrays, this.#record(part)];
    const { length } = target;
    if (length === undefined) {
      if (source.op !== 'composite') refuseAs('a record', source, at, 'Assign a record, or one of its members');
      for (const name of Object.keys((part.dtype as StructType).members))
        target.member(name, at).set(source.member(name, at).get(), at);
      return;
    }
    if (!isArray(source) || numberIn(memberOf(arrays, source, 'length', at).get() as Node) !== length)
      refuse(at, `${part.path} takes an array of ${length} elements`, 'Assign its elements in a loop');
    const copy = (index: Node): void =>
      elementOf(arrays, target, index, at).set(elementOf(arrays, source, index, at).get(), at);
    const isUnrolled = length <= MOST_UNROLLED || (source.op === 'composite' && (source.isLiteral || !source.element));
    if (isUnrolled) for (let index = 0; index < length; index++) copy(builder.constant(index));
    else countTo(builder, length, copy);
  }
}
