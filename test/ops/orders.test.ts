// Sorting, ranking, scanning and selecting, at each size where another algorithm takes over and on skewed values.
import { UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { instructionSets, withInstructionSet } from '../support/instruction-sets.js';
import { randomSource } from '../support/random.js';
import { seed } from '../support/sequences.js';

const CLASSES = [Float32Array, Uint8Array, Int16Array, Int32Array, Float64Array];

/** Each gives the element at `i` of `n`, from a random number. */
const SPREADS = {
  random: (random) => 2000 * random - 1000,
  few: (random) => Math.floor(3 * random) - 1,
  equal: () => 5,
  rising: (_, i) => i - 7,
  falling: (_, i, n) => n - i,
  'nearly equal': (random) => 1 + Math.floor(1000 * random) * 2 ** -45,
  skewed: (random) => 1 / random ** 3,
};

/** Rows, and their length. */
const SHAPES = [
  [1, 1],
  [301, 3],
  [67, 17],
  [19, 130],
  [5, 1025],
  [3, 4097],
  [1, 20_011],
  [2, 20_011],
  [1, 70_003],
  [1, 300_007],
];

/** Every shape with a few of the types and spreads, and others for another `turn`. */
function* cases(device, turn: number) {
  const random = randomSource(seed + turn);
  const spreads = Object.entries(SPREADS);
  let count = turn;
  for (const [rows, length] of SHAPES) {
    for (let left = length > 50_000 ? 2 : 6; left > 0; left--, count++) {
      const [Class, [spread, valueAt]] = [CLASSES[count % CLASSES.length], spreads[count % spreads.length]];
      const elements = new Class(rows * length).map((_, i) => valueAt(random(), i % length, length));
      const vector = UVec.from(elements, { device });
      const lines = Array.from({ length: rows }, (_, row) => elements.subarray(row * length, (row + 1) * length));
      const name = `${rows} × ${length} ${Class.name}, ${spread}`;
      yield { name, x: vector.tensor([rows, length]), vector, elements, lines, length, random };
      vector.dispose();
    }
  }
}

/** A difference between long arrays is reported by its place alone. */
function expectElements(name: string, result, expected: ArrayLike<number>) {
  const found = (result.vector ?? result).toTypedArray();
  result.dispose();
  const differsAt = found.findIndex((value, at) => Number(value) !== expected[at]);
  expect({ name, length: found.length, differsAt }).toEqual({ name, length: expected.length, differsAt: -1 });
}

const stableOrder = (line, sign: number): number[] => [...line.keys()].sort((a, b) => sign * (line[a] - line[b]));

const PLACES = [
  ...instructionSets.slice(1).map((set) => ['cpu', set]),
  ...accelerators.map((device) => [device, undefined]),
];

describe.each(PLACES.map((place, turn) => [...place, turn]))(
  'on %s with %s',
  { timeout: 120_000 },
  (device, set, turn) => {
    withInstructionSet(set);

    test('sort, argSort and topK are stable', () => {
      for (const { name, x, lines, length, random } of cases(device, turn)) {
        const descending = random() < 0.5;
        const orders = lines.map((line) => stableOrder(line, descending ? -1 : 1));
        const indices = (k: number) => orders.flatMap((order) => order.slice(0, k));
        const values = (k: number) => orders.flatMap((order, row) => order.slice(0, k).map((at) => lines[row][at]));
        expectElements(name, ops.sort(x, { axis: 1, descending }), values(length));
        expectElements(name, ops.argSort(x, { axis: 1, descending }), indices(length));
        for (const k of new Set([1, 33, 700, 5000, length >> 1].map((k) => Math.max(Math.min(k, length), 1)))) {
          const top = ops.topK(x, k, { axis: 1, largest: descending });
          expectElements(`${name}, k ${k}`, top.values, values(k));
          expectElements(`${name}, k ${k}`, top.indices, indices(k));
        }
      }
    });

    test('extremes and their first places are found', () => {
      for (const { name, x, lines } of cases(device, turn)) {
        const [least, most] = [Math.min, Math.max].map((pick) =>
          lines.map((line) => line.reduce((a, b) => pick(a, b))),
        );
        const placesOf = (values) => lines.map((line, row) => line.indexOf(values[row]));
        expectElements(name, ops.min(x, { axis: 1 }), least);
        expectElements(name, ops.max(x, { axis: 1 }), most);
        expectElements(name, ops.argMin(x, { axis: 1 }), placesOf(least));
        expectElements(name, ops.argMax(x, { axis: 1 }), placesOf(most));
      }
    });

    test('select, nonzero and unique keep the right elements', () => {
      for (const { name, vector, elements, random } of cases(device, turn)) {
        const share = [0, 0.01, 0.5, 1][Math.floor(4 * random())];
        const marks = new Uint8Array(elements.length).map(() => Number(random() < share));
        const [mask, kept] = [UVec.from(marks, { device }), [...marks.keys()].filter((at) => marks[at])];
        expectElements(name, ops.nonzero(mask), kept);
        expectElements(
          name,
          ops.select(vector, mask),
          kept.map((at) => elements[at]),
        );
        mask.dispose();
        const tally = new Map<number, number>();
        for (const value of elements.toSorted()) tally.set(value, (tally.get(value) ?? 0) + 1);
        const { values, counts } = ops.unique(vector);
        expectElements(name, values, [...tally.keys()]);
        expectElements(name, counts, [...tally.values()]);
      }
    });

    test('scan adds along either axis, into a wider type', () => {
      for (const { name, x, elements, length, random } of cases(device, turn)) {
        if (x.dtype.startsWith('float')) continue;
        for (const [axis, step] of [length, 1].entries()) {
          const exclusive = random() < 0.5;
          const sums = Array.from(elements);
          for (let at = step; at < sums.length; at++) if (axis === 0 || at % length > 0) sums[at] += sums[at - step];
          const expected = exclusive ? sums.map((sum, at) => sum - elements[at]) : sums;
          expectElements(name, ops.scan(x, { axis, exclusive, dtype: 'int64' }), expected);
        }
      }
    });

    test('scatter sets and adds whole rows, where many have one index', () => {
      for (const { name, x, elements, lines, length, random } of cases(device, turn)) {
        if (x.dtype.startsWith('float')) continue;
        const indices = Int32Array.from(lines, () => random() * 4);
        const where = UVec.from(indices, { device });
        for (const reduce of [undefined, 'add']) {
          const expected = new elements.constructor(4 * length);
          for (const [row, line] of lines.entries())
            for (const [at, value] of line.entries())
              expected[indices[row] * length + at] = value + (reduce ? expected[indices[row] * length + at] : 0);
          const target = UVec.zeros(x.dtype, 4 * length, { device });
          ops.scatter(target.tensor([4, length]), where, x, { reduce });
          const gathered = [...indices].flatMap((index) => [
            ...expected.subarray(index * length, (index + 1) * length),
          ]);
          expectElements(name, ops.gather(target.tensor([4, length]), where), gathered);
          expectElements(name, target, expected);
        }
        where.dispose();
      }
    });

    test('scatter keeps the last value of each place, however crowded the target is', () => {
      for (const { name, vector, elements, random } of cases(device, turn)) {
        const places = Math.ceil(elements.length * [0.01, 1, 1.9, 9][Math.floor(4 * random())]);
        const indices = new Int32Array(elements.length).map(() => random() * places);
        const expected = new Array(places).fill(3);
        for (const [at, place] of indices.entries()) expected[place] = elements[at];
        const [target, where] = [UVec.full(vector.dtype, places, 3, { device }), UVec.from(indices, { device })];
        ops.scatter(target, where, vector);
        where.dispose();
        expectElements(name, target, expected);
      }
    });
  },
);
