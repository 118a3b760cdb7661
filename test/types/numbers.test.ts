// Long arrays of numbers are stored in bulk. They must give what single values give, and be refused alike.
import { struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { refusal, thrownBy } from '../support/expect.js';
import { contents, owned, range } from '../support/vectors.js';

const EDGES = [7, 8, 15, 16, 31, 32, 53, 63, 127, 128]
  .flatMap((bits) => [2 ** bits - 1, 2 ** bits, 2 ** bits + 1])
  .concat(0, 0.5, 1e-8, 65_504, 65_519, 65_520, 3.4028235e38, 3.4028236e38, Infinity, NaN)
  .flatMap((value) => [value, -value]);

const INTEGERS = [8, 16, 32, 64].flatMap((bits) => [`int${bits}`, `uint${bits}`]);

test.each([...INTEGERS, 'float16', 'bfloat16', 'float32', 'float64'])('%s takes a value alike anywhere', (dtype) => {
  const outcome = (values: unknown[], at: number) => {
    try {
      return contents(owned(UVec.from(values, { dtype })))[at];
    } catch (error) {
      return error.message;
    }
  };
  for (const value of [...EDGES, 5n, '1', undefined])
    expect(outcome(new Array(1500).fill(1).with(1100, value), 1100), `${value}`).toBe(outcome([value], 0));
});

describe.each([
  ['float16', 0x7c00],
  ['bfloat16', 0x7f80],
] as const)('%s', (dtype, infinity) => {
  test('rounds to the nearest, and ties to even, between all neighbours', () => {
    const all = owned(UVec.from(Uint16Array.from(range(0, infinity)), { dtype }));
    const values = range(0, infinity).map((bits) => all.get(bits));
    const middles = values.slice(1).map((upper, bits) => (values[bits] + upper) / 2);
    const bitsOf = (numbers: number[]) => contents(owned(UVec.from(numbers, { dtype })));
    expect(bitsOf(values)).toEqual(range(0, infinity));
    expect(bitsOf(middles)).toEqual(middles.map((_, bits) => bits + (bits % 2)));
    expect(bitsOf(middles.map((middle) => middle * (1 - 2 ** -52)))).toEqual(range(0, infinity - 1));
    expect(bitsOf(middles.map((middle) => -middle * (1 + 2 ** -52)))).toEqual(range(0x8001, 0x8000 + infinity));
  });
});

test('a getter that stores numbers itself disturbs neither', () => {
  const [values, inner] = [range(0, 100), range(500, 600)];
  let stored: unknown;
  const get = () => {
    stored = contents(owned(UVec.from(inner, { dtype: 'int32' })));
    return 50;
  };
  Object.defineProperty(values, 50, { get });
  expect([contents(owned(UVec.from(values, { dtype: 'int32' }))), stored]).toEqual([range(0, 100), inner]);
});

test('a record that is refused half way changes nothing, and a getter may set another', () => {
  const records = owned(UVec.zeros(struct({ a: 'uint8', b: 'int32' }), 2)).toTypedArray();
  records.set(0, { a: 1, b: 2 });
  expect(thrownBy(() => records.set(0, { a: 9, b: 0.5 }))).toEqual(refusal('DTYPE'));
  expect(records.get(0)).toEqual({ a: 1, b: 2 });
  records.set(0, {
    a: 3,
    get b() {
      records.set(1, { a: 5, b: 6 });
      return 4;
    },
  });
  expect([...records.bytes]).toEqual([3, 0, 0, 0, 4, 0, 0, 0, 5, 0, 0, 0, 6, 0, 0, 0]);
});
