// Random layouts against a plain loop.
import fc from 'fast-check';
import { array, copyTensor, type Device, UVec } from 'uvec';
import { expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { counting, range } from '../support/vectors.js';

const placed = ({ strides, offset }: { strides: number[]; offset: number }) => ({ strides, offset });

interface Side {
  strides: number[];
  offset: number;
}

function positions(shape: number[], { strides, offset }: Side): number[] {
  return shape.reduce(
    (list, size, axis) => list.flatMap((at) => range(0, size).map((i) => at + i * strides[axis])),
    [offset],
  );
}

/** The axes in any order, some reversed, with gaps. */
function sides(shape: number[], isSource: boolean): fc.Arbitrary<Side & { length: number }> {
  const rarely = (usual: number, ...others: number[]) =>
    fc.oneof({ weight: 5, arbitrary: fc.constant(usual) }, fc.constantFrom(...others));
  const axis = fc.tuple(rarely(1, -1, 2, isSource ? 0 : -2), rarely(0, 1, 4));
  const order = fc.shuffledSubarray(range(0, shape.length), { minLength: shape.length });
  return fc.tuple(order, fc.tuple(...shape.map(() => axis)), rarely(0, 1, 2, 4)).map(([axes, choices, start]) => {
    const strides = shape.map(() => 0);
    let [length, offset] = [1, start];
    for (const index of axes) {
      const [step, pad] = choices[index];
      strides[index] = step * length;
      if (step < 0) offset -= strides[index] * (shape[index] - 1);
      length = length * (step === 0 ? 1 : shape[index] * Math.abs(step)) + pad;
    }
    return { strides, offset, length: start + length };
  });
}

function check(device: Device, size: number, shape: number[], from: Side & { length: number }, to: typeof from): void {
  const input = new Uint8Array(from.length * size).map((_, i) => Math.imul(i + 1, 0x9e3779b1) >>> 24);
  const expected = new Uint8Array(to.length * size).fill(99);
  const [source, target] = [input, expected].map((bytes) => UVec.from(bytes));
  const dtype = array('uint8', size);
  copyTensor(
    source.reinterpret(dtype).tensor(shape, placed(from)),
    target.reinterpret(dtype).tensor(shape, placed(to)),
    { device },
  );
  const [reads, writes] = [positions(shape, from), positions(shape, to)];
  for (let i = 0; i < reads.length; i++) {
    for (let byte = 0; byte < size; byte++) expected[writes[i] * size + byte] = input[reads[i] * size + byte];
  }
  expect(Buffer.compare(target.toTypedArray(), expected)).toBe(0);
  source.dispose();
  target.dispose();
}

const shapes = fc
  .oneof(
    fc.array(fc.integer({ min: 1, max: 4 }), { maxLength: 8 }),
    fc.array(fc.constantFrom(2, 3, 4, 31, 64, 65, 132, 260, 1500), { minLength: 2, maxLength: 4 }),
  )
  .filter((shape) => shape.reduce((a, b) => a * b, 1) <= 40_000);

test.each(allDevices)('on %s any two layouts agree with a plain loop', (device) => {
  const cases = shapes.chain((shape) => fc.tuple(fc.constant(shape), sides(shape, true), sides(shape, false)));
  const sizes = fc.constantFrom(1, 2, 3, 4, 8, 12, 16, 48);
  fc.assert(
    fc.property(sizes, cases, (size, layouts) => check(device, size, ...layouts)),
    { seed: 1, numRuns: 250 },
  );
});

test.each(allDevices)('on %s batches of transposes are exact for every word and shape of tile', (device) => {
  for (const size of [1, 2, 4, 8, 16]) {
    for (const [m, n] of [
      [132, 260],
      [129, 67],
      [3, 5500],
      [5500, 3],
      [2, 8200],
      [6, 1026],
      [1026, 6],
    ]) {
      const side = (strides: number[]) => ({ strides, offset: 0, length: 2 * m * n });
      check(device, size, [2, m, n], side([m * n, 1, m]), side([m * n, n, 1]));
    }
  }
});

test('a target is refused exactly when it aliases itself or the source', () => {
  const three = (min: number, max: number) => fc.array(fc.integer({ min, max }), { minLength: 3, maxLength: 3 });
  const side = fc.record({ strides: three(-12, 12), offset: fc.integer({ min: 80, max: 100 }) });
  const v = counting(200);
  const property = fc.property(three(1, 3), side, side, (shape, from, to) => {
    const writes = positions(shape, to);
    const aliases = new Set(writes).size < writes.length || positions(shape, from).some((at) => writes.includes(at));
    const copy = () => copyTensor(v.tensor(shape, placed(from)), v.tensor(shape, placed(to)));
    if (aliases) expect(copy).toThrow(refusal('ARGUMENT'));
    else copy();
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
