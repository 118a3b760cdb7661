// NumPy's names for element types, and ours.
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import type { DType, ScalarType } from '../../types/dtypes.js';
import { elementLayout } from '../../types/elements.js';
import { SCALARS } from '../../types/scalars.js';
import type { Literal } from './literal.js';

/** The element types that NumPy has too. */
export type NpyType = Exclude<ScalarType, 'bfloat16'>;

/** NumPy's code for a type is its initial and its size in bytes, such as `f4`. */
const CODES: ReadonlyMap<DType, string> = new Map(
  [...SCALARS.values()]
    .filter(({ name }) => name !== 'bfloat16')
    .map(({ dtype, name, size }) => [dtype, name[0] + size]),
);
const TYPES = new Map<string, NpyType>([
  ...[...CODES].map(([dtype, code]) => [code, dtype as NpyType] as const),
  ['b1', 'uint8'],
]);
const FOREIGN = new Map<string, string>([
  ['O', 'pickled Python objects'],
  ['c', 'complex numbers'],
  ['f', 'long doubles'],
  ['U', 'strings'],
  ['S', 'byte strings'],
  ['V', 'raw bytes'],
  ['M', 'dates'],
  ['m', 'time spans'],
]);

/** How NumPy saves the floats of ml_dtypes and JAX. The file does not say which they are, so the caller has to. */
const UNTYPED = new Map<string, readonly [ScalarType, holds: string]>([
  ['V2', ['bfloat16', 'raw bytes, as NumPy saves bfloat16']],
  ['V1', ['uint8', 'raw bytes, as NumPy saves 8-bit floats']],
  ['f1', ['uint8', '8-bit floats']],
]);

/** The type that a header's `descr` stands for. `wanted` is the one that the caller has named. */
export function parseDescr(descr: Literal, wanted: DType | undefined): { dtype: ScalarType; bigEndian: boolean } {
  if (Array.isArray(descr)) fail('DTYPE', 'structured dtypes are not supported. Save each field as a file of its own.');
  if (typeof descr !== 'string') fail('ARGUMENT', `the header is malformed: its descr is ${show(descr)}.`);
  const code = descr.replace(/^[<>|=]/, '');
  const [untyped, holds] = UNTYPED.get(code) ?? [];
  if (untyped && untyped !== wanted)
    fail(
      'DTYPE',
      `the dtype ${show(descr)} (${holds}) loads only with { dtype: '${untyped}' }, ` +
        'or in an archive with that type for its name in dtypes.',
    );
  const dtype = untyped ?? TYPES.get(code);
  if (dtype) return { dtype, bigEndian: descr.startsWith('>') };
  return fail(
    'DTYPE',
    `the dtype ${show(descr)} (${FOREIGN.get(code[0]) ?? 'unknown'}) is not supported. ` +
      'Save bools, integers, or floats of up to 64 bits.',
  );
}

export function descrOf(dtype: DType): string {
  const { name, size } = elementLayout(dtype);
  const code = CODES.get(dtype);
  if (code) return `${size === 1 ? '|' : '<'}${code}`;
  const bits = dtype === 'bfloat16' ? 'uint16' : 'uint8';
  return fail(
    'DTYPE',
    `elements of ${name} are not supported. Save their bits, with reinterpret('${bits}') of the vector, or of a tensor's contiguous().vector.`,
  );
}
