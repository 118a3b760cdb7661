// The names of safetensors for element types, and ours.
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import type { ScalarType } from '../../types/dtypes.js';
import type { Layout } from '../../types/layout.js';

const CODES: Readonly<Record<ScalarType, string>> = {
  int8: 'I8',
  uint8: 'U8',
  int16: 'I16',
  uint16: 'U16',
  int32: 'I32',
  uint32: 'U32',
  int64: 'I64',
  uint64: 'U64',
  float16: 'F16',
  bfloat16: 'BF16',
  float32: 'F32',
  float64: 'F64',
};
const TYPES = new Map(Object.entries(CODES).map(([dtype, code]) => [code, dtype as ScalarType]));

export function typeOfCode(code: string): ScalarType {
  if (code === 'BOOL' || code.startsWith('F8_')) return 'uint8';
  return TYPES.get(code) ?? fail('DTYPE', `the dtype ${show(code)} is not supported. Save its bytes as U8.`);
}

export function codeOf({ dtype, name }: Layout): string {
  if (typeof dtype === 'string') return CODES[dtype];
  return fail(
    'DTYPE',
    `elements of ${name} are not supported. Save their bytes, with reinterpret('uint8') of the vector, or of a tensor's contiguous().vector.`,
  );
}
