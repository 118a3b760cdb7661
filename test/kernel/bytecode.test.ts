// The addon trusts no bytecode. `npm run sanitize` runs these too.
import { UVec } from 'uvec';
import { describe, expect, onTestFinished, test } from 'vitest';
import { native } from '../../dist/lib/internals.js';
import { NO_ASSUMPTIONS } from '../../dist/src/compiler/js/infer/assumptions.js';
import { compiledOf, finished, variantOf } from '../support/compiled.js';
import { fromText } from '../support/each.js';
import { refusal } from '../support/expect.js';
import { instructionSets, withInstructionSet } from '../support/instruction-sets.js';
import { runInV8 } from '../support/oracle.js';
import { randomSource } from '../support/random.js';
import { firstDifference, randomProgram, runOn } from '../support/random-programs.js';
import { runs, seed } from '../support/sequences.js';

const { loadProgram } = native.kernels;

/** The addon gets what `change` makes of each program, until the test ends. */
function intercept(change: (program) => object) {
  native.kernels.loadProgram = (program) => loadProgram({ ...program, ...change(program) });
  onTestFinished(() => void Object.assign(native.kernels, { loadProgram }));
}

const EMPTY = {
  memories: [],
  registerBytes: 64,
  argumentBytes: 8,
  isSequential: false,
  staysOnOneCore: false,
  hasGroups: false,
};
const NAMES = ['end:', 'move.32:ws', 'jump:st', 'repeat:t', 'clear:M'];
const memory = (space: string, place: number, length: number) => ({
  memories: [{ space, place, elementBytes: 4, length }],
});

test.each([
  [[], {}, /past its end/],
  [[0], {}, /past its end/],
  [[0, 2, 0, 3, 0], {}, /past its end/],
  [[0, 1, 0], {}, /within an instruction/],
  [[0, 9, 0], {}, /no name/],
  [[0, 1, 0, 0, 0], {}, /register is out of place/],
  [[0, 1, 0, -8, 0], { registerBytes: 1024 }, /register is out of place/],
  [[0, 1, 8, 0, 0], { registerBytes: 1024 }, /register is out of place/],
  [[0, 2, 0, 1, 0], {}, /goes backwards/],
  [[3, 0, 0, 0], {}, /goes backwards/],
  [[0, 3, 0, 0], {}, /goes backwards/],
  [[0, 4, 0, 0], {}, /no such memory/],
  [[0, 4, 0, 0], memory('param', 0, 1), /writes an argument/],
  [[0, 0], memory('param', 4, 2), /outside the arguments/],
  [[0, 0], memory('global', 0, 0), /outside the arguments/],
  [[0, 0], memory('local', 0, 2 ** 17), /too large/],
  [[0, 0], { registerBytes: 2 ** 40 }, /too many registers/],
  [[0, 0], { names: ['end:', 'system:s'] }, /no instruction system/],
])('the code %j with %j is refused', (code, rest, message) => {
  expect(() => loadProgram({ ...EMPTY, names: NAMES, code: Int32Array.from(code), ...rest })).toThrow(message);
});

test.each(['cpu', 'emu:0'])("on %s, a launch is refused if a vector's length is not that of its memory", (device) => {
  intercept(({ memories }) => ({ memories: memories.map((each) => ({ ...each, elementBytes: 8 })) }));
  const launch = () =>
    fromText({ y: { write: 'int8' } }, 'y[i] = 1').launch({ y: UVec.zeros('int8', 9) }, { device, threads: 9 });
  expect(launch).toThrow(refusal('ARGUMENT'));
});

const EDGES = [0, 1, -1, 8, 16, 63, 64, 2 ** 20, -(2 ** 20), 2 ** 31 - 1, -(2 ** 31)];

/** Changes some operands, mostly to others of their kind, so that most results pass the verifier and run. */
function mutated({ names, code, memories, registerBytes }, random: () => number) {
  const pick = (list) => list[Math.floor(random() * list.length)];
  const [words, places, repeats] = [code.slice(), [], []];
  for (let at = 0, position = 0; at < code.length; position++) {
    const [name, letters] = names[code[at]].split(':');
    if (name === 'repeat') repeats.push([at + 1, position + 1]);
    for (const letter of `n${letters}`) places.push([at++, letter === 'n' ? letters : `:${letter}`]);
  }
  for (let left = pick([1, 3, 30]); left > 0; left--) {
    const [at, kind] = pick(places);
    if (words[at] === code[at] && kind[0] !== ':' && random() < 0.97)
      words[at] = code[pick(places.filter(([, other]) => other === kind))[0]];
    else if (kind === ':i' || random() < 0.02) words[at] = pick(EDGES);
    else words[at] = code[pick(places.filter(([, other]) => other === kind))[0]];
  }
  // A loop that has been changed might never end, so each makes one round.
  for (const [at, next] of repeats) words[at] = next;
  const changed = memories.map((each) =>
    random() < 0.02 ? { ...each, [pick(['place', 'length', 'elementBytes'])]: pick([0, 1, 4, 8, 24, 99]) } : each,
  );
  return { code: words, memories: changed, registerBytes: registerBytes - (random() < 0.03 ? 8 : 0) };
}

describe.each(instructionSets)('with %s', (set) => {
  withInstructionSet(set);

  test('changed bytecode is refused, or stays within its vectors', { timeout: 120_000 }, () => {
    const random = randomSource(seed + instructionSets.indexOf(set));
    // Changed indices would make calls on several cores race.
    intercept((program) => ({ ...mutated(program, random), staysOnOneCore: true }));
    const outcomes = { ran: 0, refused: 0 };
    for (let made = 0; made < 100 * runs; made++) {
      const program = randomProgram(Math.floor(random() * 2 ** 30));
      try {
        runOn('cpu', program, Array.isArray(program.calls) ? program.calls : 150);
        outcomes.ran++;
      } catch (error) {
        expect(error).toEqual(refusal('ARGUMENT'));
        outcomes.refused++;
      }
    }
    expect(Math.min(outcomes.ran, outcomes.refused)).toBeGreaterThan(5);
  });

  test('the variant that assumes nothing gives the same bits as V8', { timeout: 120_000 }, () => {
    let program: ReturnType<typeof randomProgram>;
    intercept(() => {
      const compiled = compiledOf(program.params, program.definition);
      const variant = variantOf(compiled, program.args, program.calls, 'cpu', 'written');
      return finished(compiled.bytecode({ ...variant, assumptions: NO_ASSUMPTIONS, hasWideRows: false }));
    });
    for (let made = 0; made < 25 * runs; made++) {
      program = randomProgram(seed + 1000 * instructionSets.indexOf(set) + made);
      expect(
        firstDifference(runOn('cpu', program, program.calls), runInV8(program, program.calls)),
        `seed ${program.seed}`,
      ).toBeUndefined();
    }
  });
});
