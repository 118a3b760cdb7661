import { readdirSync, readFileSync } from 'node:fs';
import { kernel } from 'uvec';
import { expect, test } from 'vitest';
import { gpus } from '../support/devices.js';
import { fromText } from '../support/each.js';
import { interpret } from '../support/ptx-interpreter.js';
import { CALLS, firstDifference, randomProgram, runOn, savedProgram } from '../support/random-programs.js';
import { runs, seed } from '../support/sequences.js';

const FLOATS = { x: { read: 'float32' }, y: { write: 'float32' } } as const;

test("no text of the user's reaches the PTX", () => {
  const { ptx } = kernel({
    name: 'plain',
    params: { secret1: { write: 'float32' } },
    helpers: { 'secret2"\n.entry': (secret3) => secret3 },
    each(i, { secret1 }, { 'secret2"\n.entry': secret4 }) {
      secret1[i] = secret4(i); // secret5
    },
  });
  expect(ptx).toContain('.entry each_plain(');
  expect(ptx).not.toContain('secret');
});

test('arithmetic names its rounding, which forbids fusing it, unless the precision is float32', () => {
  const body = 'y[i] = x[i] * 0.1 + y[i];';
  expect(new Set(fromText(FLOATS, body).ptx.match(/(add|mul)\S*\.f\d+/g))).toEqual(
    new Set(['mul.rn.f64', 'add.rn.f64']),
  );
  expect(fromText(FLOATS, body, { precision: 'float32' }).ptx).not.toMatch(/\.f64 %d\d/);
});

test('one operation on singles that is stored as a single needs no double', () => {
  expect(fromText(FLOATS, 'y[i] = x[i] / y[i];').ptx).not.toMatch(/\.f64 %d\d/);
});

test('only the functions that are used are included', () => {
  const functions = (body: string) =>
    fromText(FLOATS, body)
      .ptx.match(/^\.func.* \w+\($/gm)
      ?.map((line) => /\w+(?=\($)/.exec(line)[0]);
  expect(functions('Math.exp(i); y[i] = 1;')).toBeUndefined();
  expect(functions('y[i] = Math.sin(i);')).toEqual(['__internal_trig_reduction_slowpathd', 'uvec_sin_f64']);
});

const ASSEMBLER_BUGS = new URL('assembler-bugs/', import.meta.url);
const PER_TEST = 50;

const cases = [
  ...Array.from({ length: 4 * runs }, (_, batch) => ['the PTX interpreter', batch] as const),
  ...gpus.flatMap((gpu) => Array.from({ length: 6 * runs }, (_, batch) => [gpu, batch] as const)),
];

test.each(cases)(
  'random programs give the same bits on %s as in V8: batch %i',
  { timeout: 120_000 },
  (runner, batch) => {
    for (let index = 0; index < PER_TEST; index++) {
      const program = randomProgram(seed + batch * PER_TEST + index);
      const found = runner === 'the PTX interpreter' ? interpret(program, CALLS) : runOn(runner, program);
      expect(firstDifference(found, runOn('cpu', program)), `seed ${program.seed}:\n${program.text}`).toBeUndefined();
    }
  },
);

test.each(gpus)(
  "programs that NVIDIA's assembler gets wrong without the remedies in emit/bits.ts are right on %s",
  (gpu) => {
    for (const name of readdirSync(ASSEMBLER_BUGS)) {
      const program = savedProgram(readFileSync(new URL(name, ASSEMBLER_BUGS), 'utf8'));
      expect(firstDifference(runOn(gpu, program), runOn('cpu', program)), name).toBeUndefined();
    }
  },
);
