// Random programs hold both targets to V8, under both precisions.
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { NO_ASSUMPTIONS } from '../../dist/src/compiler/js/infer/assumptions.js';
import { compiledOf, finished, variantOf } from '../support/compiled.js';
import { gpus } from '../support/devices.js';
import { instructionSets, withInstructionSet } from '../support/instruction-sets.js';
import { runInV8 } from '../support/oracle.js';
import { interpret, MATH_PTX } from '../support/ptx-interpreter.js';
import { firstDifference, hasInverseRoot, randomProgram, runOn, savedProgram } from '../support/random-programs.js';
import { runs, seed } from '../support/sequences.js';

const ASSEMBLER_BUGS = new URL('assembler-bugs/', import.meta.url);
const PER_TEST = 50;
const LONG = { timeout: 120_000 };

const batches = (count: number, first = 0) => Array.from({ length: count * runs }, (_, batch) => first * runs + batch);

/** `run` gives undefined for a program that it leaves out. */
function compare(batch: number, run: (program, calls: number) => object | undefined) {
  for (let index = 0; index < PER_TEST; index++) {
    const program = randomProgram(seed + batch * PER_TEST + index);
    const found = run(program, program.calls);
    if (found)
      expect(
        firstDifference(found, runInV8(program, program.calls)),
        `seed ${program.seed}:\n${program.text}`,
      ).toBeUndefined();
  }
}

test.each(batches(3))('the PTX interpreter gives the same bits as V8: batch %i', LONG, (batch) =>
  compare(batch, interpret),
);

describe.each(instructionSets)('the CPU with %s', (set) => {
  withInstructionSet(set);
  test.each(batches(3, 3 * instructionSets.indexOf(set)))('gives the same bits as V8: batch %i', LONG, (batch) =>
    compare(batch, (program, calls) => runOn(batch % 3 === 0 ? 'emu:0' : 'cpu', program, calls)),
  );
});

test("the compiler's graph, which is the oracle under precision 'float32', means what the function does", LONG, () =>
  compare(0, (program, calls) =>
    program.definition.precision === 'float64' ? runInV8(program, calls, true) : undefined,
  ),
);

test('every variant of a program passes the verifier after every stage', LONG, () => {
  for (let index = 0; index < PER_TEST; index++) {
    const { params, definition, args, calls } = randomProgram(seed + index);
    const compiled = compiledOf(params, definition);
    const variant = variantOf(compiled, args, calls);
    const general = { ...variantOf(compiled, args, calls, 'cpu', 'written'), assumptions: NO_ASSUMPTIONS };
    for (const each of [variant, general]) expect(finished(compiled.bytecode(each)).names).toContain('end:');
    expect(finished(compiled.ptx({ ...general, target: 'gpu' }, 'k', () => MATH_PTX)).text).toContain('.entry');
  }
});

describe.each(gpus)('%s', (gpu) => {
  test.each(batches(6))('gives the same bits as V8: batch %i', LONG, (batch) =>
    compare(batch, (program, calls) => (hasInverseRoot(program) ? undefined : runOn(gpu, program, calls))),
  );
});

test.each(['cpu', ...gpus])(
  "programs that NVIDIA's assembler gets wrong without the remedies in ptx-instructions.ts are right on %s",
  (device) => {
    for (const name of readdirSync(ASSEMBLER_BUGS)) {
      const program = savedProgram(readFileSync(new URL(name, ASSEMBLER_BUGS), 'utf8'));
      expect(
        firstDifference(runOn(device, program, program.calls), runInV8(program, program.calls)),
        name,
      ).toBeUndefined();
    }
  },
);
