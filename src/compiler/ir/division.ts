// Divides unsigned integers of several words. The divisor is not 0.
import type { Value } from './ir.js';
import type { WordMath, Words } from './words.js';

export interface Division {
  readonly quotient: Words;
  readonly remainder: Words;
}

/** Up to this quotient, it subtracts the divisor again and again. */
const MOST_SUBTRACTIONS = 3n;

/**
 * ⌊(2¹²⁸ − 1) / d⌋ − 2⁶⁴ for a `d` whose top bit is set, by Newton's steps, as in Möller and Granlund, "Improved division
 * by invariant integers". It has no loop, so the builder folds it for a constant and hoists it for an argument.
 */
function reciprocalOf(math: WordMath, d: Value): Value {
  const { code } = math;
  const [add, sub, mul] = (['add', 'sub', 'mul'] as const).map((op) => (a: Value, b: Value) => code.apply(op, a, b));
  const [left, right] = (['shl', 'ushr'] as const).map((op) => (a: Value, bits: number) => code.applyTo(op, a, bits));
  const [one, lowest] = [code.constant('i64', 1), code.applyTo('and', d, 1)];
  const [d40, d63] = [add(right(d, 24), one), add(right(d, 1), lowest)];
  const first = code.apply('udiv', code.constant('i32', 2 ** 19 - 768), code.convert('i32', right(d, 55)));
  const v0 = code.make('uconvert', 'i64', [first]);
  const v1 = sub(sub(left(v0, 11), right(mul(mul(v0, v0), d40), 40)), one);
  const v2 = add(left(v1, 13), right(mul(v1, sub(code.constant('i64', 1n << 60n), mul(v1, d40))), 47));
  const error = sub(mul(right(v2, 1), lowest), mul(v2, d63));
  const v3 = add(left(v2, 31), right(code.apply('mulhi', v2, error), 1));
  return sub(v3, add(math.add(math.product(v3, d), [d])[1], d));
}

function byOneWord(math: WordMath, a: Words, divisor: Value): Division {
  const { code } = math;
  const shift = code.apply('clz', divisor);
  const d = code.apply('shl', divisor, shift);
  const [reciprocal, shifted] = [reciprocalOf(math, d), math.shiftLeft([...a, math.zero], shift, 63)];
  const quotient: Value[] = [];
  let rest = shifted[a.length];
  for (let at = a.length - 1; at >= 0; at--) {
    const [fraction, whole] = math.add([shifted[at], rest], math.product(reciprocal, rest));
    const guess = code.applyTo('add', whole, 1);
    rest = code.apply('sub', shifted[at], code.apply('mul', guess, d));
    const isHigh = code.apply('ult', fraction, rest);
    rest = code.apply('select', isHigh, code.apply('add', rest, d), rest);
    const isLow = code.apply('ule', d, rest);
    rest = code.apply('select', isLow, code.apply('sub', rest, d), rest);
    quotient[at] = code.apply('add', code.apply('sub', guess, math.bit(isHigh)), math.bit(isLow));
  }
  return { quotient, remainder: [code.apply('ushr', rest, shift)] };
}

/** The remainder of two words by 2⁶⁴ − `gap`, where that is below 2³². Each 2⁶⁴ counts as `gap`. */
function foldedRemainder(math: WordMath, [low, high]: Words, gap: Value): Value {
  const { code } = math;
  const [rest, top] = math.add(math.product(high, gap), [low]);
  const sum = code.apply('add', rest, code.apply('mul', code.applyTo('and', top, 2 ** 32 - 1), gap));
  const isPast = code.or(code.apply('ult', sum, rest), code.apply('ule', code.apply('neg', gap), sum));
  return code.apply('select', isPast, code.apply('add', sum, gap), sum);
}

function bitByBit(math: WordMath, a: Words, b: Words): Division {
  const { code } = math;
  const [one, divisor] = [code.constant('i64', 1), [...b, math.zero]];
  const rounds = [0, 64 * a.length, 1].map((each) => code.constant('i32', each)) as [Value, Value, Value];
  // The dividend moves up into the remainder, and the quotient follows it.
  const round = (_: Value, both: Words): Words => {
    const moved = math.shiftLeft(both, one, 1);
    const [quotient, rest] = [moved.slice(0, a.length), moved.slice(a.length)];
    const fits = code.not(math.isBelow(rest, divisor));
    return [
      ...quotient.with(0, code.apply('or', quotient[0], math.bit(fits))),
      ...math.select(fits, math.sub(rest, divisor), rest),
    ];
  };
  const both = code.count(rounds, round, [...a, ...math.constant(0n, divisor.length)]);
  return { quotient: both.slice(0, a.length), remainder: both.slice(a.length, -1) };
}

/** `largest` bounds the dividend. `constant` is the divisor's value, if that is known. Pruning removes the unused result. */
export function divide(math: WordMath, a: Words, b: Words, largest: bigint, constant?: bigint): Division {
  const { code } = math;
  if (constant && (constant & (constant - 1n)) === 0n) {
    const [bits, mask] = [constant.toString(2).length - 1, math.constant(constant - 1n, a.length)];
    const remainder = a.map((word, at) => code.apply('and', word, mask[at]));
    return { quotient: math.shiftRight(a, code.constant('i64', bits), bits), remainder };
  }
  if (constant && largest / constant <= MOST_SUBTRACTIONS) {
    let [quotient, remainder] = [math.zero, a];
    for (let left = largest / constant; left > 0n; left--) {
      const fits = code.not(math.isBelow(remainder, math.resize(b, a.length)));
      [quotient, remainder] = [
        code.apply('add', quotient, math.bit(fits)),
        math.select(fits, math.sub(remainder, b), remainder),
      ];
    }
    return { quotient: [quotient], remainder };
  }
  if (b.length > 1) return bitByBit(math, a, b);
  if (a.length === 1)
    return { quotient: [code.apply('udiv', a[0], b[0])], remainder: [code.apply('urem', a[0], b[0])] };
  const division = byOneWord(math, a, b[0]);
  const gap = (1n << 64n) - (constant ?? 0n);
  if (a.length > 2 || gap >= 1n << 32n) return division;
  return { ...division, remainder: [foldedRemainder(math, a, code.constant('i64', gap))] };
}
