// Operations on the bits of numbers: the bitwise operators, and 16-bit floats.
import type { Builder } from '../../ir/builder.js';
import type { Op, Value } from '../../ir/ir.js';
import type { Bitwise } from '../graph.js';
import { asFloat, type JsValue } from './values.js';

const OPS: Record<Bitwise, Op> = {
  '&': 'and',
  '|': 'or',
  '^': 'xor',
  '<<': 'shl',
  '>>': 'shr',
  '>>>': 'ushr',
  imul: 'mul',
  clz32: 'clz',
};

export const isBitwise = (op: string): op is Bitwise => op in OPS;

/** The operands have been through ToInt32. */
export function translateBitwise(code: Builder, op: Bitwise, operands: Value[]): Value {
  if (/^[<>]/.test(op)) operands[1] = code.apply('and', operands[1], code.constant('i32', 31));
  return code.apply(OPS[op], ...operands);
}

/** Converts the 16-bit float in the low half of an integer. */
export function fromHalf(code: Builder, isBfloat: boolean, bits: Value): Value {
  if (!isBfloat) return code.make('half', 'f32', [bits]);
  return code.make('bitcast', 'f32', [code.apply('shl', bits, code.constant('i32', 16))]);
}

export function toHalf(code: Builder, name: string, value: JsValue): Value {
  return code.make('call', 'i32', [asFloat(code, value, value.type.isSingle ? 'f32' : 'f64')], { name });
}
