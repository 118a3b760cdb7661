// What the operations take: vectors, tensors and formulas, and the options that name an axis or a type.
import type { ElementFunction } from '../compiler/compiler.js';
import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Claim, Mode } from '../lease/claim.js';
import { TYPE_CODES } from '../native/generated/kernels.js';
import { Geometry } from '../tensor/geometry.js';
import { claimSpan, type Strided } from '../tensor/strided.js';
import { asStrided } from '../tensor/tensor.js';
import type { Layout } from '../types/layout.js';
import { SCALARS } from '../types/scalars.js';
import { asRegion, type Region } from '../vector/region.js';

export type Shape = readonly number[];

interface Described {
  readonly layout: Layout;
  readonly rank: number;
  readonly isTensor: boolean;
}

/** A vector or a tensor. */
export interface Elements extends Described {
  readonly kind: 'elements';
  readonly region: Region;
  /** For a tensor. A vector's length is known only under its lease. */
  readonly geometry: Geometry | undefined;
}

/** One value for all places. A number is a `float64`, and a bigint has the bits of any other type. */
export interface Constant extends Described {
  readonly kind: 'constant';
  readonly value: number | bigint;
}

/** A function of inputs, which formula.ts makes. */
export interface Formula extends Described {
  readonly kind: 'formula';
  readonly fn: ElementFunction;
  /** The function as it was given. */
  readonly itself: object | string;
  readonly names: readonly string[];
  readonly inputs: readonly Input[];
  /** These three have all that it is made of, each once. A formula comes after its inputs, so this one is the last. */
  readonly arrays: readonly Elements[];
  readonly constants: readonly Constant[];
  readonly formulas: readonly Formula[];
  /** It is equal for formulas that differ only in their arrays and in the values of their constants. */
  readonly key: readonly number[];
}

export type Input = Elements | Constant | Formula;

/** A `lazy` has its formula under this key. */
export const FORMULA: unique symbol = Symbol('formula');

export const arraysIn = (input: Input): readonly Elements[] =>
  input.kind === 'formula' ? input.arrays : input.kind === 'elements' ? [input] : [];
export const constantsIn = (input: Input): readonly Constant[] =>
  input.kind === 'formula' ? input.constants : input.kind === 'constant' ? [input] : [];

export function elementsOf(region: Region, geometry?: Geometry): Elements {
  const rank = geometry?.shape.length ?? 1;
  return { kind: 'elements', region, geometry, layout: region.layout, rank, isTensor: geometry !== undefined };
}

export function asInput(value: unknown): Elements | Formula | undefined {
  const region = asRegion(value);
  if (region) return elementsOf(region);
  const strided = asStrided(value);
  return strided
    ? elementsOf(strided.region, strided.geometry)
    : (value as { [FORMULA]?: Formula } | undefined)?.[FORMULA];
}

export function inputOf(value: unknown, name: string): Input {
  return asInput(value) ?? fail('ARGUMENT', `${name} must be a UVec, a Tensor or a lazy, not ${show(value)}.`);
}

/** For what is written. */
export function operandOf(value: unknown, name: string): Elements {
  const input = asInput(value);
  return input?.kind === 'elements'
    ? input
    : fail('ARGUMENT', `${name} must be a UVec or a Tensor, not ${input ? 'a lazy' : show(value)}.`);
}

export function checkScalar<Checked extends Input>(input: Checked, name: string): Checked {
  return input.layout.depth === 0 ? input : fail('DTYPE', `${name} must hold numbers, not ${input.layout.name}.`);
}

export const scalarInput = (value: unknown, name: string): Input => checkScalar(inputOf(value, name), name);

/** A negative one counts from the end. */
export function checkAxis(axis: unknown, rank: number): number {
  if (rank === 0) fail('RANGE', 'a tensor without dimensions has no axis.');
  return (checkInteger(axis, 'the axis', -rank, rank - 1) + rank) % rank;
}

export function scalarLayout(dtype: unknown, call: string): Layout {
  return SCALARS.get(dtype) ?? fail('DTYPE', `${call} takes the name of a scalar type, not ${show(dtype)}.`);
}

/** The type in which elements are added up. */
export function sumLayout({ kind }: Layout): Layout {
  return SCALARS.get(kind === 'signed' ? 'int64' : kind === 'unsigned' ? 'uint64' : 'float64') as Layout;
}

export function claimOf(operand: Elements, mode: Mode): Claim {
  return operand.geometry ? claimSpan(operand as Strided, mode) : operand.region.claim(mode);
}

/** For a claim that has been resolved. */
export function shapeOf({ region, geometry }: Elements, { bytes }: Claim): Shape {
  return geometry?.shape ?? [bytes / region.layout.size];
}

export const typeCode = ({ name }: Layout): number => TYPE_CODES[name];

export function indexLayout(indexType: unknown = 'uint32'): Layout {
  if (indexType === 'uint32' || indexType === 'uint64') return SCALARS.get(indexType) as Layout;
  return fail('ARGUMENT', `indexType must be 'uint32' or 'uint64', not ${show(indexType)}.`);
}

export function checkIndexFits(index: Layout, length: number): Layout {
  if (index.size > 4 || length < 2 ** 32) return index;
  return fail('RANGE', `indices of ${length} elements do not fit uint32. Give { indexType: 'uint64' }.`);
}

export interface Result {
  readonly layout: Layout;
  readonly shape: Shape;
  readonly isTensor: boolean;
}

/** The layout in which an operand holds elements of that shape, with the axis last if one is given. */
export function geometryFor(
  { geometry }: { readonly geometry?: Geometry | undefined },
  shape: Shape,
  axis: number | undefined,
): Geometry {
  const own = geometry ?? new Geometry(shape);
  return axis === undefined ? own : own.permute([...[...shape.keys()].toSpliced(axis, 1), axis]);
}
