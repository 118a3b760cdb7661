// Runs cases of cases.ts, and compares their results with NumPy's.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Device, fromBfloat16, fromFloat16, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { expect, onTestFinished } from 'vitest';
import { scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';
import { ARRAYS, type Cases, type Input } from './cases.js';

type Case = ReturnType<Cases['make']>;

const ORACLE = readFileSync(new URL('./oracle.py', import.meta.url), 'utf8');
const scratch = scratchFolder();

/** product-cases.ts has those of the last two. */
export const OPERATIONS = Object.keys(ops).filter((name) => !/Async|scope|matmul|nearest/.test(name));

/** The relative error of one rounding, and the least step. */
const ROUNDINGS = {
  float16: [2 ** -10, 2 ** -24],
  bfloat16: [2 ** -7, 2 ** -126],
  float32: [2 ** -23, 2 ** -126],
  float64: [2 ** -52, 2 ** -1022],
};

/** Gives a test of a float against NumPy's, or undefined where the bits must agree. */
function toleranceOf({ op, inputs, options }: Case, dtype: string) {
  // NumPy does not say which of two zeros these give.
  if (op === 'unique' || options.reduce === 'min' || options.reduce === 'max') return (a, b) => a === b;
  if (!/map|lazy|mean|variance|softmax|normalize/.test(op) || !ROUNDINGS[dtype]) return undefined;
  // Sums of squares may overflow where NumPy's wider floats do not.
  const overflows = (a, b) => op === 'variance' && b > 1e300 && !Number.isFinite(a);
  const [rounding, least] = ROUNDINGS[dtype];
  const isMapped = op === 'map' || op === 'lazy';
  const isSingle = isMapped ? options.dtype !== 'float64' : /softmax/.test(op) && dtype !== 'float64';
  const relative = Math.max(rounding, isSingle ? 2e-5 : 1e-11);
  const scale =
    op === 'lazy'
      ? inputs[0].shape.at(-1)
      : op === 'mean'
        ? 2 ** (8 * ARRAYS[inputs[0].dtype].BYTES_PER_ELEMENT)
        : Number(isMapped);
  return (a, b) =>
    a === b || overflows(a, b) || Math.abs(a - b) <= relative * Math.abs(b) + least + scale * (isSingle ? 1e-6 : 1e-15);
}

function place({ dtype, elements, shape, strides, offset, isTensor, isLazy }: Input, device: Device) {
  const vector = UVec.from(elements as Uint8Array, { device }).reinterpret(dtype as 'uint8');
  const x = isTensor ? vector.tensor(shape, { strides, offset }) : vector.view(offset, offset + shape[0]);
  return isLazy ? ops.lazy({ x }, ({ x }) => x, { dtype: x.dtype }) : x;
}

function mapped({ op, inputs, options }: Case, [a, b, c], device: Device) {
  const { expression, k, dtype } = options;
  const numbers = ['a', 'b', 'c'].map(
    (name, at) => `${name} = ${inputs[at].dtype.endsWith('int64') ? 'Number' : ''}(given.${name})`,
  );
  const body = expression[0].startsWith('{') ? expression[0] : `return ${expression[0]};`;
  const fn = new Function('given', '_', 'i', `const ${numbers}, { k } = given; ${body}`) as never;
  if (op === 'map') return ops.map({ a, b, c, k }, fn, { dtype, device });
  return ops.sum(ops.lazy({ a, b, c, k }, fn, { dtype }), { axis: -1, device });
}

function resultsOf(each: Case, device: Device) {
  const [{ op }, { k, to, ...options }] = [each, each.options];
  const sources = each.inputs.map((input) => place(input, device));
  if (op === 'map' || op === 'lazy') return [mapped(each, sources as never, device)];
  if (op === 'searchSorted') sources[0] = ops.sort(sources[0]);
  const further = [k ?? to].filter((value) => value !== undefined);
  const returned = Reflect.get(ops, op)(...sources, ...further, { ...options, device });
  return op === 'topK' || op === 'unique' ? Object.values(returned) : [returned ?? sources[0]];
}

/** NumPy's results are never `bfloat16`. */
function valuesOf(bytes: Uint8Array, dtype: string) {
  const elements = new ARRAYS[dtype](new Uint8Array(bytes).buffer);
  return dtype.endsWith('float16')
    ? Float32Array.from(elements, dtype === 'float16' ? fromFloat16 : fromBfloat16)
    : elements;
}

export function compare(cases: Case[], devices: readonly Device[]): void {
  const folder = mkdtempSync(join(scratch, 'cases-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [number, { inputs }] of cases.entries())
    for (const [at, { elements }] of inputs.entries())
      writeFileSync(join(folder, `${number}.in${at}`), elements as Uint8Array);
  const described = cases.map((each) => ({ ...each, inputs: each.inputs.map(({ elements: _, ...rest }) => rest) }));
  const answers = withNumPy(folder, `${ORACLE}\nresult = answer(args)`, described);

  const check = (number: number, device: Device): void => {
    const where = `on ${device}: ${JSON.stringify(described[number])}`;
    const results = resultsOf(cases[number], device);
    expect(results.length, where).toBe(answers[number].length);
    for (const [at, result] of results.entries()) {
      const { dtype, shape } = answers[number][at];
      const expected = valuesOf(readFileSync(join(folder, `${number}.out${at}`)), dtype);
      const ownShape = result.shape ?? (shape.length > 0 ? [result.length] : []);
      expect([result.dtype.replace('bfloat16', 'float32'), ownShape], where).toEqual([dtype, shape]);
      const found = valuesOf(new Uint8Array(result.toTypedArray().buffer), result.dtype);
      const isClose = toleranceOf(cases[number], result.dtype);
      const wrong = found.findIndex((value, i) => !Object.is(value, expected[i]) && !isClose?.(value, expected[i]));
      if (wrong >= 0)
        expect.fail(`element ${wrong} of result ${at} is ${found[wrong]}, not ${expected[wrong]}, ${where}`);
      result.dispose();
    }
  };
  for (const number of cases.keys()) for (const device of devices) check(number, device);
}
