// Operations on the bits of numbers: the bitwise operators, and 16-bit floats.
import { integers, isWithin, SINGLE, type ValueType } from '../infer/value-type.js';
import type { Bitwise } from '../ir.js';
import type { Assembly } from './assembly.js';
import type { MathLibrary } from './math-library.js';
import { asFloat, newValue, type Value } from './values.js';

const OPCODES: Record<Bitwise, string> = {
  '&': 'and.b32',
  '|': 'or.b32',
  '^': 'xor.b32',
  '<<': 'shl.b32',
  '>>': 'shr.s32',
  '>>>': 'shr.u32',
  imul: 'mul.lo.s32',
  clz32: 'clz.b32',
};

export const isBitwise = (op: string): op is Bitwise => op in OPCODES;

/** The operands have been through ToInt32. `right` is the type of the second before that. */
export function emitBitwise(code: Assembly, op: Bitwise, operands: string[], right: ValueType, type: ValueType): Value {
  // JavaScript takes a shift's count modulo 32, where PTX clamps it.
  if (/^[<>]/.test(op) && !isWithin(right, 0, 31)) operands[1] = code.compute('s32', 'and.b32', operands[1], 31);
  // NVIDIA's assembler can lose the constant of `xor x, -1` on a path where it knows that x is 0.
  if (op === '^' && operands.includes('-1'))
    return newValue(type, 's32', code.compute('s32', 'sub.s32', -1, operands[1 - operands.indexOf('-1')]));
  return newValue(type, op === '>>>' ? 'u32' : 's32', code.compute('s32', OPCODES[op], ...operands));
}

/** Converts the 16-bit float in the low half of a register. */
export function fromHalf(code: Assembly, isBfloat: boolean, bits: string): Value {
  const shifted = code.compute('s32', 'shl.b32', bits, 16);
  if (isBfloat) return newValue(SINGLE, 'f32', code.compute('f32', 'mov.b32', shifted));
  const target = code.register('f32');
  // From a low half that it knows to be 0 or 1, NVIDIA's assembler can convert the integer instead of the float.
  code.set(target, `{ .reg .b16 low, half; mov.b32 {low, half}, ${shifted}; cvt.f32.f16 ${target}, half; }`);
  return newValue(SINGLE, 'f32', target);
}

export function toHalf(code: Assembly, library: MathLibrary, isBfloat: boolean, value: Value): Value {
  const held = value.type.isSingle ? 'f32' : 'f64';
  const name = `${isBfloat ? 'toBfloat16' : 'toFloat16'}_${held}`;
  return newValue(integers(0, 0xffff), 's32', library.call(code, name, 's32', held, [asFloat(code, value, held)]));
}
