// Updates as operations on machine values. cpu-updates.ts and gpu-updates.ts make each of them one step.
import type { Step } from '../../ir/atomics.js';
import type { Builder } from '../../ir/builder.js';
import { type ElementType, isBigElement, isFloat, type Stored, type Value } from '../../ir/ir.js';
import { reductionOf } from '../access/reductions.js';
import { operatorOf, type Update } from '../access/updates.js';
import type { ArrayInfo, Node } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import { isWithin, typeOfElement } from '../infer/value-type.js';
import { type Element, storedAs } from './memory.js';
import { asFloat, asInteger, isNotANumber, type JsValue } from './values.js';

interface CheckedStep extends Step {
  /** Where this is false, the operand is no integer that suits the element, and the step is not what JavaScript does. */
  readonly isExact: Value;
}

/** What an update needs of the other nodes. */
export interface Operands {
  find(node: Node): JsValue;
  /** The value as an array of that type takes it. */
  stored(node: Node, element: ElementType): Value;
  /** What the update stores, computed anew from this old value of the element. */
  recompute(update: Update, old: Value): Value;
}

export interface Updater {
  /** Gives the old value, for an atomic. It gives undefined if the update is to be a plain load and store. */
  update(update: Update, element: Element, operands: Operands, isCold: boolean): Value | undefined;
}

/** Up to here, a sum with an element is exact. */
const LARGEST_TERM = 2 ** 52;

export const elementOf = ({ access }: Update): ElementType => (access.inputs[0].array as ArrayInfo).element;
export const operandOf = ({ access, step }: Update): Node => step?.combine.inputs[step.side] ?? access.inputs[2];

/** The whole numbers for which a step on integers is exact, unless it is so for all operands. */
function limitsOf(update: Update): [min: number, max: number] | undefined {
  const [name, element] = [reductionOf(update), elementOf(update)];
  if (!update.step || isBigElement(element) || element.startsWith('float')) return undefined;
  const { min, max } = typeOfElement(element);
  return name === 'add' ? [-LARGEST_TERM, LARGEST_TERM] : name === 'min' || name === 'max' ? [min, max] : undefined;
}

export function isAlwaysExact(update: Update, typeOf: TypeOf): boolean {
  const [limits, type] = [limitsOf(update), typeOf(operandOf(update))];
  return !limits || (type.isWhole && !type.nan && isWithin(type, ...limits));
}

/** The type in which the updates of a reduced vector are collected. It is wider if a double is added to a single. */
export function collectedAs(updates: readonly Update[], typeOf: TypeOf): Stored {
  const stored = storedAs(elementOf(updates[0]));
  const addsDouble = (update: Update): boolean => reductionOf(update) === 'add' && !typeOf(operandOf(update)).isSingle;
  return stored === 'f32' && updates.some(addsDouble) ? 'f64' : stored;
}

function isWholeWithin(code: Builder, value: JsValue, [min, max]: [number, number]): Value {
  const { held, type } = value;
  const number = isFloat(held) ? value.operand : asInteger(code, value, 'i64');
  // Each limit is a power of two, so that a single holds it too.
  const below = max === LARGEST_TERM ? max : max + 1;
  return code.and(
    code.not(isNotANumber(code, value)),
    type.isWhole ? code.true : code.apply('eq', number, code.apply('trunc', number)),
    type.min >= min ? code.true : code.apply('le', code.constant(number.type, min), number),
    type.max <= max ? code.true : code.applyTo('lt', number, below),
  );
}

export function stepOf(code: Builder, update: Update, values: Operands): CheckedStep | undefined {
  const [{ access, step }, element, operand] = [update, elementOf(update), operandOf(update)];
  const name = reductionOf(update);
  if (access.op === 'atomic' && !name) {
    const [first, ...rest] = access.inputs.slice(2).map((input) => values.stored(input, element));
    const operands = [code.narrowed(storedAs(element), first), ...rest];
    return { name: access.name as 'exchange', operands, isExact: code.true };
  }
  if (!name || element === 'clamped') return undefined;
  const addsDouble = element === 'float32' && name === 'add' && !values.find(operand).type.isSingle;
  const value = addsDouble ? asFloat(code, values.find(operand), 'f64') : values.stored(operand, element);
  const isTaken = access.op === 'atomic' ? access.name === 'sub' : operatorOf(step?.combine as Node) === '-';
  const limits = limitsOf(update);
  return {
    name: element === 'uint32' && (name === 'min' || name === 'max') ? `u${name}` : name,
    operands: [isTaken ? code.apply('neg', value) : value],
    isExact: limits ? isWholeWithin(code, values.find(operand), limits) : code.true,
  };
}
