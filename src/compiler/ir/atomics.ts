// Changes one element in one step: with a GPU's atomic instructions, and else by compare-and-swap.
//
// Beside the operations of a `Step`, an `update` on a GPU has three names. `read` and `compareExchange` work on the bits of
// the element, or of the word around one of 8 or 16 bits, and `position` gives the place of that in its word.
import { type Builder, Target } from './builder.js';
import { isFloat, type Memory, sizeOf, typeOfStored, type Value } from './ir.js';

export interface Place {
  readonly memory: Memory;
  readonly index: Value;
  readonly guard: Value;
}

/** An operation that a target may have for an element. A `float32` may have a double added to it. */
export interface Step {
  readonly name: 'add' | 'and' | 'or' | 'xor' | 'min' | 'max' | 'umin' | 'umax' | 'exchange' | 'compareExchange';
  readonly operands: readonly Value[];
}

/** The element after a step. */
export function stepped(code: Builder, { name, operands: [operand, second] }: Step, old: Value): Value {
  if (name === 'exchange') return operand;
  if (name === 'compareExchange') return code.apply('select', code.apply('eq', old, operand), second, old);
  return code.convert(old.type, code.apply(name, code.convert(operand.type, old), operand));
}

const access = (code: Builder, { memory, index, guard }: Place, name: string, ...operands: Value[]): Value =>
  code.access('update', memory, [index, guard, ...operands], { name });

/** Stores `next` of the old value, and gives that old value. It tries again while other threads or lanes come between. */
export function modify(code: Builder, place: Place, next: (old: Value) => Value, isOnCpu = false): Value {
  const { stored } = place.memory;
  const [type, bytes, here] = [typeOfStored(stored), sizeOf(stored), { ...place, guard: code.true }];
  const loop = (): Value[] => {
    const [done, position] = [new Target(), bytes < 4 && !isOnCpu && access(code, here, 'position')];
    const first = isOnCpu
      ? code.bitsOf(code.access('load', place.memory, [place.index, code.true]))
      : access(code, here, 'read');
    const [seen] = code.openLoop([first], 'cold');
    const inWord = position ? code.narrowed(stored, code.apply('ushr', seen, position)) : seen;
    const old = isFloat(type) ? code.make('bitcast', type, [seen]) : inWord;
    let replacement = code.bitsOf(next(old));
    if (position) {
      const change = code.applyTo('and', code.apply('xor', old, replacement), 256 ** bytes - 1);
      replacement = code.apply('xor', seen, code.apply('shl', change, position));
    }
    code.jump(done, [old], code.apply('eq', replacement, seen));
    const found = access(code, here, 'compareExchange', seen, replacement);
    code.jump(done, [old], code.apply('eq', found, seen));
    code.closeLoop([found]);
    return code.place(done) as Value[];
  };
  return code.when(place.guard, loop, [code.constant(type, 0)])[0];
}

/**
 * Adds to a single in a vector as JavaScript does. A loop of compare-and-swap would crawl where many threads meet, so
 * that is only for operands so small that the instruction might flush a subnormal, or so large that a sum might overflow.
 * Of a double it adds the nearest single, and then the last digit that this has got wrong.
 */
function addToSingle(code: Builder, place: Place, operand: Value, sum: (old: Value) => Value): void {
  const nearest = code.convert('f32', operand);
  const [size, least] = [code.apply('abs', nearest), code.constant('f32', nearest === operand ? 2 ** -100 : 2 ** -40)];
  const isOrdinary = code.and(
    code.apply('le', least, size),
    nearest === operand ? code.true : code.applyTo('lt', size, 2 ** 100),
  );
  const guard = code.and(place.guard, isOrdinary);
  const old = access(code, { ...place, guard }, 'add', nearest);
  if (nearest !== operand) {
    const error = code.apply('sub', sum(old), code.apply('add', old, nearest));
    const isOff = code.apply('lt', code.constant('f32', 0), code.apply('abs', error));
    access(code, { ...place, guard: code.and(guard, isOff) }, 'add', error);
  }
  modify(code, { ...place, guard: code.and(place.guard, code.not(isOrdinary)) }, sum);
}

/** `next` is what the operation does. Gives the old value of an integer. */
export function applyAtomically(
  code: Builder,
  place: Place,
  { name, operands }: Step,
  next: (old: Value) => Value,
  hasDoubleAtomics: boolean,
): Value {
  const { stored, space } = place.memory;
  if (stored === 'f32' && name === 'add' && (space === 'global' || operands[0].type === 'f64')) {
    addToSingle(code, place, operands[0], next);
    return operands[0];
  }
  const isNative = isFloat(stored) ? name === 'add' && (stored === 'f32' || hasDoubleAtomics) : sizeOf(stored) >= 4;
  return isNative ? access(code, place, name, ...operands) : modify(code, place, next);
}

/**
 * Joins the operands of neighbouring lanes of a warp that have one index, and calls `apply` with the first lane of each
 * such run. Sorted keys then cost one atomic for each run, and any others one vote.
 */
export function mergeInWarp(
  code: Builder,
  place: Place,
  operand: Value,
  join: (a: Value, b: Value) => Value,
  apply: (place: Place, operand: Value) => void,
): void {
  code.when(place.guard, () => {
    const [mask, one] = [code.effect('activeLanes', []), code.constant('i32', 1)];
    const shuffle = (name: string, value: Value, distance: number): Value =>
      code.effect('shuffle', [mask, value, code.constant('i32', distance)], { name }, value.type);
    const lane = code.applyTo('and', code.make('thread', 'i32', []), 31);
    const hasNeighbour = code.apply(
      'eq',
      code.apply('and', code.apply('ushr', code.apply('shl', mask, one), lane), one),
      one,
    );
    const follows = code.and(hasNeighbour, code.apply('eq', shuffle('up', place.index, 1), place.index));
    const followers = code.effect('ballot', [mask, follows]);
    const joinRuns = (): Value[] => {
      const after = code.apply('ushr', code.apply('ushr', followers, lane), one);
      let joined = operand;
      for (let distance = 1; distance < 32; distance *= 2) {
        const isInRun = code.applyTo('eq', code.applyTo('and', after, 2 ** distance - 1), 2 ** distance - 1);
        joined = code.apply('select', isInRun, join(joined, shuffle('down', joined, distance)), joined);
      }
      return [joined];
    };
    const [joined] = code.when(code.not(code.applyTo('eq', followers, 0)), joinRuns, [operand]);
    apply({ ...place, guard: code.not(follows) }, joined);
    return [];
  });
}
