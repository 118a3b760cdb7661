// What the operations take: a vector or a tensor, and the option that names a type of indices.
import { show } from '../errors/checks.js';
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
  { geometry }: Pick<Elements, 'geometry'>,
  shape: Shape,
  axis: number | undefined,
): Geometry {
  const own = geometry ?? new Geometry(shape);
  return axis === undefined ? own : own.permute([...[...shape.keys()].toSpliced(axis, 1), axis]);
}
