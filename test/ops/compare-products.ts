// Runs cases of product-cases.js, and compares their results with NumPy's in float64.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { convert, matmul, nearest, scope } from 'uvec/ops';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deviceNumber, forced, gpuOf } from '../../dist/lib/internals.js';
import { gpus } from '../support/devices.js';
import { instructionSets, withInstructionSet } from '../support/instruction-sets.js';
import { scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';
import { GPUS, PRODUCT_TYPES, ProductCases, tilingsOf } from '../support/product-cases.js';
import { runs, seed } from '../support/sequences.js';

const ORACLE = readFileSync(new URL('./products.py', import.meta.url), 'utf8');
const scratch = scratchFolder();

/** The relative error of one rounding. */
const ROUNDINGS = { float16: 2 ** -11, bfloat16: 2 ** -8, float32: 2 ** -24, float64: 2 ** -53, int32: 0 };

const doublesOf = (source) => scope(() => convert(source, 'float64', { device: 'cpu' }).toTypedArray());
const arraysOf = ({ inputs, options }) => [inputs[0], inputs[1], options.bias ?? options.mask].filter(Boolean);

function scoreTypeOf({ inputs: [{ dtype }], options }) {
  return dtype === 'float64' ? dtype : dtype.includes('int') && options.metric !== 'cosine' ? 'int32' : 'float32';
}

/** Gives each result, with how far each of its elements may be from NumPy's. */
function run(each, device, expected) {
  const [{ op, inputs, options }, { dtype, shape }] = [each, each.inputs[0]];
  if (op === 'nearest') {
    const { scores, indices } = nearest(...inputs, { ...options, device });
    expect(scores.dtype).toBe(scoreTypeOf(each));
    return [
      [indices, expected[1], () => 0],
      [
        scores,
        expected[0],
        (at) => 2 * ROUNDINGS[scores.dtype] * Math.abs(expected[0][at]) + 1e-13 * (1 + Math.abs(expected[0][at])),
      ],
    ];
  }
  const result = matmul(...inputs, { ...options, device });
  expect(result.dtype).toBe(options.dtype ?? (dtype.includes('int') ? 'int32' : dtype));
  const step = dtype.includes('int')
    ? 0
    : 4 * Math.sqrt(shape.at(-1) + 4) * ROUNDINGS[dtype === 'float64' ? dtype : 'float32'];
  const least = { int32: options.bias?.dtype === 'float32' ? 1 : 0, float16: 2 ** -25 }[result.dtype] ?? 0;
  return [
    [result, expected[0], (at) => ROUNDINGS[result.dtype] * Math.abs(expected[0][at]) + step * expected[1][at] + least],
  ];
}

/** A case's `forces` say which kernels it gets. */
export function compareProducts(cases, devices) {
  const folder = mkdtempSync(join(scratch, 'products-'));
  onTestFinished(() => {
    rmSync(folder, { recursive: true });
    for (const key of Object.keys(forced)) delete forced[key];
  });
  const described = cases.map((each, number) => {
    for (const [at, array] of arraysOf(each).entries())
      writeFileSync(join(folder, `${number}.in${at}`), doublesOf(array));
    const shapes = arraysOf(each).map((array) => array.shape ?? [array.length]);
    return { op: each.op, shapes, k: each.inputs[2], metric: each.options.metric, dtype: scoreTypeOf(each) };
  });
  const shapes = withNumPy(folder, `${ORACLE}\nresult = answer(args)`, described);
  for (const [number, each] of cases.entries()) {
    const expected = [0, 1].map(
      (at) => new Float64Array(new Uint8Array(readFileSync(join(folder, `${number}.out${at}`))).buffer),
    );
    const layouts = arraysOf(each).map(({ dtype, strides, offset }) => ({ dtype, strides, offset }));
    Object.assign(forced, each.forces);
    for (const device of devices) {
      const where = `on ${device}: ${JSON.stringify({ ...described[number], ...each.forces, to: each.options.dtype, layouts })}`;
      for (const [result, wanted, toleranceAt] of run(each, device, expected)) {
        expect(result.shape, where).toEqual(shapes[number]);
        const found = doublesOf(result);
        const wrong = found.findIndex(
          (value, at) => !Object.is(value, wanted[at]) && !(Math.abs(value - wanted[at]) <= toleranceAt(at)),
        );
        expect.soft(wrong, `${found[wrong]} is not ${wanted[wrong]}, ${where}`).toBe(-1);
        result.dispose();
      }
    }
  }
}

/** Each tiling of that kind of GPU gets a case of several tiles and steps, if the GPU at hand can run its code. */
export function testEachTiling(capability: number) {
  const gpu = GPUS.find((each) => each.capability === capability);
  const canRun = (own) =>
    own.blockBytes >= gpu.blockBytes && (capability === 90 ? own.capability === 90 : own.capability >= capability - 6);
  describe.each([
    ['the CPU', 'cpu'],
    ...gpus.filter((device) => canRun(gpuOf(deviceNumber(device)))).map((device) => [`sm_${capability}`, device]),
  ])('the kernels of %s on %s', { timeout: 200_000 * runs }, (_, device) => {
    withInstructionSet(instructionSets[1 + GPUS.indexOf(gpu)]);
    test.each(PRODUCT_TYPES)('agree with NumPy for %s', (dtype) => {
      const source = new ProductCases(100 * seed + capability + PRODUCT_TYPES.indexOf(dtype));
      const sizes = (...lists) => lists.map((list) => source.pick(list));
      const cases = Array.from({ length: runs * (device === 'cpu' ? 3 : tilingsOf(gpu, dtype)) }, (_, tiling) => {
        const forces = {
          gpu: { ...gpu, multiprocessors: source.pick([1, gpu.multiprocessors]) },
          tiling,
        };
        const product = source.matmul(dtype, sizes([144, 141], [272, 267], [208, 329, 700]));
        return [product, source.nearest(dtype, sizes([1, 131], [1000, 2501], [9, 64, 330]))].map((each) => ({
          ...each,
          forces,
        }));
      });
      compareProducts(cases.flat(), [device]);
    });
  });
}
