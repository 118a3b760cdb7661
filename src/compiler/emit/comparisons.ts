// Operations that give a boolean.
import { union } from '../infer/value-type.js';
import type { Test } from '../ir.js';
import { type Assembly, type Flag, literal } from './assembly.js';
import { asFloat, asInteger, isFloat, isNotANumber, isTruthy, numericRegister, type Value } from './values.js';

const COMPARISONS: Record<string, string> = { '<': 'lt', '<=': 'le', '>': 'gt', '>=': 'ge', '==': 'eq', '===': 'eq' };

export const isTest = (op: string): op is Test => op in COMPARISONS || ['!', 'isNaN', 'isFinite', 'all'].includes(op);

function compareNumbers(code: Assembly, comparison: string, a: Value, b: Value): Flag {
  if (Number.isNaN(a.constant) || Number.isNaN(b.constant)) return false;
  const held = numericRegister(union(a.type, b.type));
  if (isFloat(held)) return code.compare(comparison, held, asFloat(code, a, held), asFloat(code, b, held));
  const outcome = code.compare(comparison, held, asInteger(code, a, held), asInteger(code, b, held));
  return code.and(outcome, code.not(code.or(a.nan, b.nan)));
}

function isFiniteNumber(code: Assembly, { held, operand, nan }: Value): Flag {
  if (!isFloat(held)) return code.not(nan);
  return code.compare('lt', held, code.compute(held, `abs.${held}`, operand), literal(held, Infinity));
}

export function emitTest(code: Assembly, op: Test, inputs: readonly Value[]): Flag {
  const [a, b] = inputs;
  if (op === 'all') return code.and(...inputs.map((input) => isTruthy(code, input)));
  if (op === '!') return code.not(isTruthy(code, a));
  if (op === 'isNaN') return code.and(isNotANumber(code, a), code.not(a.isUndefined));
  if (op === 'isFinite') return code.and(isFiniteNumber(code, a), code.not(a.isBoolean));
  const outcome = compareNumbers(code, COMPARISONS[op], a, b);
  if (!op.startsWith('=')) return outcome;
  const isSameKind = op === '==' || code.not(code.xor(a.isBoolean, b.isBoolean));
  return code.or(code.and(outcome, isSameKind), code.and(a.isUndefined, b.isUndefined));
}
