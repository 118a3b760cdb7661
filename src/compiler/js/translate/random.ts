// `random` and `normal`, step for step as in src/kernel/random.ts.
import type { Builder } from '../../ir/builder.js';
import { isFloat, type Value } from '../../ir/ir.js';
import type { ValueType } from '../infer/value-type.js';
import { asInt32, asInteger, type FloatType, type JsValue, newValue } from './values.js';

const ROUNDS = 10;
const MULTIPLIERS = [0xd2511f53, 0xcd9e8d57];
const KEY_STEPS = [0x9e3779b9, 0xbb67ae85];

/** `value | 0`, and `Math.floor(Math.floor(value) / 2 ** 32) | 0`. */
function halvesOf(code: Builder, value: JsValue): Value[] {
  const { held, operand, type, nan } = value;
  const zero = code.constant('i32', 0);
  if (type.min >= 0 && type.max < 2 ** 32) return [asInt32(code, value), zero];
  if (isFloat(held))
    return [
      asInt32(code, value),
      code.make('wrap', 'i32', [code.apply('floor', code.applyTo('mul', code.apply('floor', operand), 2 ** -32))]),
    ];
  const high = code.convert('i32', code.applyTo('shr', asInteger(code, value, 'i64'), 32));
  return [asInt32(code, value), code.apply('select', nan, zero, high)];
}

/** Two whole numbers below 2⁵³, from the four words of Philox4x32-10. */
function philox(code: Builder, seed: JsValue, n: JsValue): Value[] {
  const zero = code.constant('i32', 0);
  let [key, words] = [halvesOf(code, seed), [...halvesOf(code, n), zero, zero]];
  for (let round = 0; round < ROUNDS; round++) {
    words = [1, 0].flatMap((pair) => {
      const [high, low] = (['mulhi', 'mul'] as const).map((op) => code.applyTo(op, words[2 * pair], MULTIPLIERS[pair]));
      return [code.apply('xor', code.apply('xor', high, words[3 - 2 * pair]), key[1 - pair]), low];
    });
    key = key.map((word, at) => code.applyTo('add', word, KEY_STEPS[at]));
  }
  const widened = (word: Value): Value => code.make('uconvert', 'i64', [word]);
  return [0, 2].map((at) =>
    code.apply('or', code.applyTo('shl', widened(words[at]), 21), widened(code.applyTo('ushr', words[at + 1], 11))),
  );
}

const scaled = (code: Builder, whole: Value, held: FloatType, factor = 1): Value =>
  code.applyTo('mul', code.convert(held, whole), factor * 2 ** -53);

export function translateRandom(
  code: Builder,
  op: 'random' | 'normal',
  [seed, n]: JsValue[],
  type: ValueType,
): JsValue {
  const [first, second] = philox(code, seed, n);
  if (op === 'random')
    return { ...newValue(code, type, 'f64', scaled(code, first, 'f64')), rounded: scaled(code, first, 'f32') };
  const held = type.isSingle ? 'f32' : 'f64';
  const logarithm = code.make('call', held, [scaled(code, code.applyTo('add', first, 1), held)], { name: 'log' });
  const cosine = code.make('call', held, [scaled(code, second, held, 2 * Math.PI)], { name: 'cos' });
  return newValue(code, type, held, code.apply('mul', code.apply('sqrt', code.applyTo('mul', logarithm, -2)), cosine));
}
