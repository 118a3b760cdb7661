// Every operation on every type and device, with NumPy as the oracle.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Device, Tensor, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { expect, onTestFinished, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';
import { runs, seed } from '../support/sequences.js';
import { ARRAYS, Cases, DTYPES, type Input, KINDS } from './cases.js';

const ORACLE = readFileSync(new URL('./oracle.py', import.meta.url), 'utf8');
const OPERATIONS = Object.keys(ops).filter((name) => !name.endsWith('Async') && name !== 'scope');
const scratch = scratchFolder();

function place({ dtype, elements, shape, strides, offset, isTensor }: Input, device: Device) {
  const vector = UVec.from(elements as Uint8Array, { device }).reinterpret(dtype as 'uint8');
  return isTensor ? vector.tensor(shape, { strides, offset }) : vector.view(offset, offset + shape[0]);
}

/** The bytes, with one pattern for all NaNs. */
function comparable(bytes: Uint8Array, dtype: string): Buffer {
  const elements = new ARRAYS[dtype](new Uint8Array(bytes).buffer);
  const wide =
    dtype === 'bfloat16' ? new Float32Array(Uint32Array.from(elements, (bits: number) => bits << 16).buffer) : elements;
  for (let at = 0; dtype.includes('float') && at < wide.length; at++) {
    if (dtype === 'float16' ? (wide[at] & 0x7fff) > 0x7c00 : Number.isNaN(wide[at]))
      wide[at] = dtype === 'float16' ? 0x7e00 : NaN;
  }
  return Buffer.from(wide.buffer);
}

function compare(cases: ReturnType<Cases['make']>[]): void {
  const folder = mkdtempSync(join(scratch, 'cases-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [number, { inputs }] of cases.entries())
    for (const [at, { elements }] of inputs.entries())
      writeFileSync(join(folder, `${number}.in${at}`), elements as Uint8Array);
  const described = cases.map((each) => ({ ...each, inputs: each.inputs.map(({ elements: _, ...rest }) => rest) }));
  const answers = withNumPy(folder, `${ORACLE}\nresult = answer(args)`, described);

  for (const [number, { op, inputs, options }] of cases.entries()) {
    const expected = answers[number].map(({ dtype }, at) =>
      comparable(readFileSync(join(folder, `${number}.out${at}`)), dtype),
    );
    for (const device of allDevices) {
      const { k, to, ...rest } = options;
      const sources = inputs.map((input) => place(input, device));
      const returned = Reflect.get(ops, op)(...sources, ...({ topK: [k], convert: [to] }[op] ?? []), {
        ...rest,
        device,
      });
      const results = op === 'topK' ? [returned.values, returned.indices] : [returned ?? sources[0]];
      for (const [at, result] of results.entries()) {
        const where = `on ${device}: ${JSON.stringify(described[number])}`;
        const { dtype, shape } = answers[number][at];
        const vector = result instanceof Tensor ? (op === 'scatter' ? result.contiguous() : result).vector : result;
        expect([result.dtype.replace('bfloat16', 'float32'), result.shape ?? [result.length]], where).toEqual([
          dtype,
          shape.length > 0 ? shape : [1],
        ]);
        const found = comparable(new Uint8Array(vector.toTypedArray().buffer), result.dtype);
        if (!found.equals(expected[at]))
          expect.fail(
            `byte ${found.findIndex((byte, i) => byte !== expected[at][i])} of result ${at} differs ${where}`,
          );
        result.dispose();
      }
    }
  }
}

test.each(OPERATIONS)('%s agrees with NumPy', { timeout: 120_000 * runs }, (op) => {
  for (let run = 0; run < runs; run++) {
    const source = new Cases(1000 * (seed + run) + OPERATIONS.indexOf(op));
    const long = ['float32', source.pick(DTYPES)].map((dtype) => source.make(op, dtype, 'long'));
    compare([...long, ...DTYPES.flatMap((dtype) => KINDS.map((kind) => source.make(op, dtype, kind)))]);
  }
});

test('convert agrees with NumPy for every pair of types', () => {
  const source = new Cases(seed);
  const pair = (from: string, to: string) => ({
    op: 'convert',
    kind: 'view',
    inputs: [source.input(from, [5003], 'view', 'any')],
    options: { to },
  });
  compare(DTYPES.flatMap((from) => DTYPES.map((to) => pair(from, to))) as never);
});
