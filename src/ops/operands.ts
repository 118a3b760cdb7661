// What the operations take: a vector or a tensor, and options that name an axis or a type of indices.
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

/** A vector or a tensor. */
export interface Elements {
  readonly region: Region;
  /** For a tensor. A vector's length is known only under its lease. */
  readonly geometry?: Geometry;
}

export function operandOf(value: unknown, name: string): Elements {
  const region = asRegion(value);
  if (region) return { region };
  return asStrided(value) ?? fail('ARGUMENT', `${name} must be a UVec or a Tensor, not ${show(value)}.`);
}

export function scalarOperand(value: unknown, name: string): Elements {
  const operand = operandOf(value, name);
  const { layout } = operand.region;
  if (layout.depth > 0) fail('DTYPE', `${name} must hold numbers, not ${layout.name}.`);
  return operand;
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

export const countOf = (shape: Shape): number => shape.reduce((a, b) => a * b, 1);

export const typeCode = ({ name }: Layout): number => TYPE_CODES[name];

export function indexLayout(indexType: unknown = 'uint32'): Layout {
  if (indexType === 'uint32' || indexType === 'uint64') return SCALARS.get(indexType) as Layout;
  return fail('ARGUMENT', `indexType must be 'uint32' or 'uint64', not ${show(indexType)}.`);
}

export function checkIndexFits(index: Layout, length: number): void {
  if (index.size === 4 && length >= 2 ** 32)
    fail('RANGE', `indices of ${length} elements do not fit uint32. Give { indexType: 'uint64' }.`);
}

/** How an operation goes through its source: along an axis, which counts from the end if it is negative, or flat. */
export class Along {
  readonly axis: number | undefined;

  constructor({ geometry }: Elements, axis: unknown) {
    const rank = geometry?.shape.length ?? 1;
    if (axis !== undefined && rank === 0) fail('RANGE', 'a tensor without dimensions has no axis.');
    this.axis = axis === undefined ? undefined : (checkInteger(axis, 'the axis', -rank, rank - 1) + rank) % rank;
  }

  /** The source is so many rows of this length. */
  rowsOf(shape: Shape): [rows: number, length: number] {
    return this.axis === undefined ? [1, countOf(shape)] : [countOf(shape.toSpliced(this.axis, 1)), shape[this.axis]];
  }

  /** Of a result that has `length` elements for each row, or without it one. */
  resultOf(shape: Shape, layout: Layout, ...length: [number?]): Result {
    const { axis } = this;
    if (axis === undefined) return { layout, shape: [length[0] ?? 1], isTensor: false };
    return { layout, shape: shape.toSpliced(axis, 1, ...(length as number[])), isTensor: true };
  }
}

export interface Result {
  readonly layout: Layout;
  readonly shape: Shape;
  readonly isTensor: boolean;
}

/** The layout in which an operand holds elements of that shape, with the axis last if one is given. */
export function geometryFor(
  { geometry }: Pick<Elements, 'geometry'>,
  shape: Shape,
  axis: number | undefined,
): Geometry {
  const own = geometry ?? new Geometry(shape);
  return axis === undefined ? own : own.permute([...[...shape.keys()].toSpliced(axis, 1), axis]);
}

/** Elements without gaps, as kernels see them. */
export interface Rows {
  readonly layout: Layout;
  readonly rows: number;
  readonly length: number;
}
