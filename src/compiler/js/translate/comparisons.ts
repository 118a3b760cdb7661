// Operations that give a boolean.
import type { Builder } from '../../ir/builder.js';
import { isFloat, type Op, type Value } from '../../ir/ir.js';
import type { Test } from '../graph.js';
import { union } from '../infer/value-type.js';
import { asFloat, asInteger, heldAsNumber, isNotANumber, isTruthy, type JsValue } from './values.js';

const COMPARISONS: Record<string, Op> = { '<': 'lt', '<=': 'le', '>': 'lt', '>=': 'le', '==': 'eq', '===': 'eq' };

export const isTest = (op: string): op is Test => op in COMPARISONS || ['!', 'isNaN', 'isFinite'].includes(op);

function compareNumbers(code: Builder, comparison: Op, a: JsValue, b: JsValue): Value {
  const held = heldAsNumber(union(a.type, b.type));
  if (a.nan === code.true || b.nan === code.true) return code.false;
  if (isFloat(held)) return code.apply(comparison, asFloat(code, a, held), asFloat(code, b, held));
  const op = held === 'u32' && comparison !== 'eq' ? (`u${comparison}` as Op) : comparison;
  return code.and(code.apply(op, asInteger(code, a, held), asInteger(code, b, held)), code.not(code.or(a.nan, b.nan)));
}

function isFiniteNumber(code: Builder, { held, operand, nan }: JsValue): Value {
  return isFloat(held) ? code.apply('lt', code.apply('abs', operand), code.constant(held, Infinity)) : code.not(nan);
}

export function translateTest(code: Builder, op: Test, [a, b]: readonly JsValue[]): Value {
  if (op === '!') return code.not(isTruthy(code, a));
  if (op === 'isNaN') return code.and(isNotANumber(code, a), code.not(a.isUndefined));
  if (op === 'isFinite') return code.and(isFiniteNumber(code, a), code.not(a.isBoolean));
  const outcome =
    op[0] === '>' ? compareNumbers(code, COMPARISONS[op], b, a) : compareNumbers(code, COMPARISONS[op], a, b);
  if (!op.startsWith('=')) return outcome;
  const isSameKind = op === '==' ? code.true : code.not(code.apply('xor', a.isBoolean, b.isBoolean));
  return code.or(code.and(outcome, isSameKind), code.and(a.isUndefined, b.isUndefined));
}
