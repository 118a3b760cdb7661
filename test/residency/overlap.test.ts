// Random operations on two vectors, with the async ones left in flight while later ones reshape, move and dispose
// the vectors. Their order is open, so there is no model. But only 0 and MARK are ever written, new memory on the
// emulator is dirty, and no device fails: any other value, and any error about a fault, is a bug.
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { copyRanges, copyRangesAsync, copyTensor, copyTensorAsync, type Device, trim, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { expect, test } from 'vitest';
import { type Call, forms, refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { arenaAt, expectAllFreed, home, place, places, runs, seed } from '../support/sequences.js';
import { contents, seenOn } from '../support/vectors.js';

const LENGTH = 8;
const MARK = 7;
const functions = { copyRanges, copyRangesAsync, copyTensor, copyTensorAsync };

interface Step {
  whole: UVec<'int32'>;
  otherWhole: UVec<'int32'>;
  v: UVec<'int32'>;
  /** As long as `v`, and may overlap it. */
  other: UVec<'int32'>;
  size: number;
  device: Device;
  placed: { device?: Device };
  call: Call;
}

function expectWritten(values: Iterable<number>): void {
  expect([...values].filter((value) => value !== 0 && value !== MARK)).toEqual([]);
}

const marks = (length: number) => new Int32Array(length).fill(MARK);
const reversed = (v: UVec<'int32'>) => v.tensor([v.length]).slice(0, v.length - 1, -1, -1);

const operations: Record<string, (step: Step) => unknown> = {
  read: ({ v, call }) => call(v, 'read', expectWritten),
  readWhole: ({ whole, call }) => call(whole, 'read', expectWritten),
  readOnDevice: ({ whole, device }) => expectWritten(seenOn(device, whole)),
  copyOut: ({ whole, call }) => call(whole, 'toTypedArray').then(expectWritten),
  get: async ({ v, call }) => expectWritten([await call(v, 'get', 0)]),
  set: ({ v, call }) => call(v, 'set', 0, MARK),
  write: ({ v, call }) => call(v, 'write', (xs: Int32Array) => void xs.reverse()),
  overwrite: ({ whole, call }) => call(whole, 'overwrite', (xs: Int32Array) => void xs.fill(MARK)),
  fill: ({ v, placed, call }) => call(v, 'fill', MARK, placed),
  fillWhole: ({ whole, placed, call }) => call(whole, 'fill', MARK, placed),
  launch: ({ v, device, call }) => call(add, 'launch', { x: v, amount: 0, n: v.length }, { device, threads: v.length }),
  copyFromArray: ({ v, placed, call }) => call(v, 'copyFrom', marks(v.length), placed),
  copyFromVector: ({ v, other, placed, call }) => call(v, 'copyFrom', other, placed),
  copyWhole: ({ whole, otherWhole, placed, call }) => call(whole, 'copyFrom', otherWhole, placed),
  copyRanges: ({ whole, otherWhole, size, placed, call }) =>
    call(functions, 'copyRanges', {
      source: otherWhole,
      target: whole,
      sourceBegins: [0],
      targetBegins: [1],
      lengths: [size >> 1],
      ...placed,
    }),
  copyTensor: ({ v, other, whole, otherWhole, placed, call }) =>
    whole !== otherWhole && call(functions, 'copyTensor', reversed(other), v.tensor([v.length]), placed),
  prefetch: ({ v, device }) => v.prefetch(device),
  prefetchWhole: ({ whole, device }) => whole.prefetch(device),
  evict: ({ whole, device, call }) =>
    call(whole, 'evict', device).catch((error) => {
      if (device !== 'cpu' || !/only valid copy/.test(error.message)) throw error;
    }),
  resize: ({ whole, size, placed, call }) => call(whole, 'resize', size, placed),
  resizeAfresh: ({ whole, size, placed, call }) => call(whole, 'resize', size, { ...placed, preserve: false }),
  reserve: ({ whole, size, placed, call }) => call(whole, 'reserve', size, placed),
  shrinkToFit: ({ whole, placed, call }) => call(whole, 'shrinkToFit', placed),
  clear: ({ whole, call }) => call(whole, 'clear'),
  appendArray: ({ whole, size, placed, call }) => call(whole, 'append', marks(size), placed),
  appendVector: ({ whole, other, placed, call }) => call(whole, 'append', other, placed),
  swap: ({ whole, otherWhole, call }) => call(whole, 'swap', otherWhole),
  async clone({ whole, call }) {
    const clone = await call(whole, 'clone');
    expectWritten(contents(clone));
    clone.dispose();
  },
  equals: ({ whole, otherWhole, call }) => call(whole, 'equals', otherWhole),
  equalsItself: async ({ whole, call }) => expect(await call(whole, 'equals', whole)).toBe(true),
  hash: ({ whole, call }) => call(whole, 'hash'),
  iterate: ({ whole }) => expectWritten(whole),
  print: ({ whole }) => expect(inspect(whole)).toMatch(/\]$|<busy>$/),
  trim: ({ device }) => trim(device),
};

// A race needs a few particular operations close together. That is rare among all of them, so each sequence keeps
// to a few, beside those that cut and move the vectors under the others.
const UPHEAVALS = ['resize', 'clear', 'shrinkToFit', 'swap', 'evict', 'evict', 'dispose'];
const repertoire = fc
  .tuple(
    fc.array(fc.constantFrom(...Object.keys(operations)), { minLength: 1, maxLength: 3 }),
    fc.shuffledSubarray(UPHEAVALS, { minLength: 2, maxLength: 3 }),
  )
  .map((groups) => groups.flat());

const steps = fc.array(
  fc.record({
    pick: fc.nat(59),
    form: fc.constantFrom(0, 1, 1),
    vector: fc.nat(1),
    otherVector: fc.nat(1),
    length: fc.nat(LENGTH),
    at: fc.nat(LENGTH),
    size: fc.nat(2 * LENGTH),
    named: fc.boolean(),
    device: place,
    gap: fc.constantFrom('none', 'none', 'none', 'microtask', 'turn', 'timer'),
  }),
  { maxLength: 40, size: 'max' },
);

const gaps = { microtask: () => {}, turn: () => nextTurn(), timer: () => delay(1) };

const onlyWrittenValues = fc.asyncProperty(fc.tuple(home, home), repertoire, steps, async (homes, names, sequence) => {
  const arenas = homes.map(arenaAt);
  const create = (index: number) => UVec.from(marks(LENGTH), { device: homes[index].device, arena: arenas[index] });
  const vectors = [create(0), create(1)];
  const outcomes: Promise<unknown>[] = [];
  const errors: unknown[] = [];
  try {
    for (const { pick, form, vector, otherVector, at, size, named, device, gap, ...rest } of sequence) {
      const operation = names[pick % names.length];
      const [whole, otherWhole] = [vectors[vector], vectors[otherVector]];
      if (operation === 'dispose') {
        whole.dispose();
        vectors[vector] = create(vector);
        continue;
      }
      const length = Math.min(rest.length, whole.length, otherWhole.length);
      const begin = at % (whole.length - length + 1);
      const [v, other] = [whole.view(begin, begin + length), otherWhole.view(0, length)];
      const step = { whole, otherWhole, v, other, size, device, placed: named ? { device } : {}, call: forms[form][1] };
      outcomes.push((async () => operations[operation](step))().catch((error) => errors.push(error)));
      if (gap !== 'none') await gaps[gap]();
    }
    await Promise.all(outcomes);
    for (const error of errors) expect(error).toEqual(refusal('RANGE', 'LENGTH', 'DISPOSED'));
    for (const v of vectors) {
      const values = contents(v);
      expectWritten(values);
      for (const device of places) expect(seenOn(device, v)).toEqual(values);
    }
  } finally {
    for (const each of [...vectors, ...arenas]) each?.dispose();
  }
  await expectAllFreed();
});

test.each([0, 1])(
  'operations in flight give only written values, with a lag of %i ms',
  { timeout: 60_000 * runs },
  async (lagMs) => {
    configure('emu:0', { copyDelayMs: lagMs, kernelDelayMs: 2 * lagMs });
    configure('emu:1', { copyDelayMs: 2 * lagMs });
    await fc.assert(onlyWrittenValues, { seed: seed + lagMs, numRuns: 100 * runs });
  },
);
