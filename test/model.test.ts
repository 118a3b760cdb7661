// Random sequences of operations on two vectors, against plain arrays.
// UVEC_TEST_SEED picks other sequences; UVEC_TEST_RUNS multiplies their number.
import fc from 'fast-check';
import type { Device, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { expect, test } from 'vitest';
import { gpus } from './support/devices.js';
import { type Call, forms, refusal } from './support/expect.js';
import { add } from './support/kernels.js';
import { contents, counting, range, seenOn } from './support/vectors.js';

const LENGTH = 24;
const seed = Number(process.env.UVEC_TEST_SEED ?? 1);
const runs = Number(process.env.UVEC_TEST_RUNS ?? 1);
const places: Device[] = ['cpu', 'emu:0', 'emu:1', ...gpus];

/** A view and the same range of its model. */
interface Part {
  v: UVec<'int32'>;
  model: Int32Array;
}

interface Step extends Part {
  whole: UVec<'int32'>;
  /** As long as the view, and may overlap it. */
  other: Part;
  device: Device;
  value: number;
  call: Call;
  background: Promise<unknown>[];
}

const operations: Record<string, (step: Step) => unknown> = {
  async read({ v, model, call }) {
    expect(await call(v, 'read', (xs: Int32Array) => [...xs])).toEqual([...model]);
    if (v.length > 0) expect(v.validOn()).toContain('cpu');
  },
  readOnDevice({ v, model, device }) {
    expect(seenOn(device, v)).toEqual([...model]);
    if (v.length > 0) expect(v.validOn()).toContain(device);
  },
  async copyOut({ v, model, call }) {
    expect([...(await call(v, 'toTypedArray'))]).toEqual([...model]);
  },
  async get({ v, model, call }) {
    if (v.length > 0) expect(await call(v, 'get', 0)).toBe(model[0]);
  },
  async set({ v, model, value, call }) {
    if (v.length === 0) return;
    await call(v, 'set', 0, value);
    model[0] = value;
  },
  async write({ v, model, call }) {
    await call(v, 'write', (xs: Int32Array) => void xs.reverse());
    model.reverse();
  },
  async overwrite({ v, model, value, call }) {
    await call(v, 'overwrite', (xs: Int32Array) => void xs.fill(value));
    model.fill(value);
  },
  async fill({ v, model, device, value, call }) {
    await call(v, 'fill', value, { device });
    model.fill(value);
  },
  async fillWhereItIs({ v, model, value, call }) {
    await call(v, 'fill', value);
    model.fill(value);
  },
  async launch({ v, model, device, value, call }) {
    await call(add, 'launch', { x: v, amount: value, n: v.length }, { device, threads: v.length });
    model.set(model.map((x) => x + value));
  },
  async copyFromArray({ v, model, device, value, call }) {
    model.set(range(value, value + v.length));
    await call(v, 'copyFrom', model.slice(), { device });
  },
  async copyFromVector({ v, model, other, device, call }) {
    await call(v, 'copyFrom', other.v, { device });
    model.set(other.model);
  },
  prefetch({ v, device, background }) {
    background.push(v.prefetch(device));
  },
  async evict({ whole, device, call }) {
    const evicted = call(whole, 'evict', device);
    await (device === 'cpu' ? evicted.catch((error) => expect(error).toEqual(refusal())) : evicted);
  },
};

const place = fc.constantFrom(...places);
const steps = fc.array(
  fc.record({
    operation: fc.constantFrom(...Object.keys(operations)),
    form: fc.nat(1),
    vector: fc.nat(1),
    otherVector: fc.nat(1),
    length: fc.nat(LENGTH),
    at: fc.nat(LENGTH),
    otherAt: fc.nat(LENGTH),
    device: place,
    value: fc.integer({ min: -1000, max: 1000 }),
  }),
  { maxLength: 30, size: 'max' },
);

const agreesWithModel = fc.asyncProperty(fc.tuple(place, place), steps, async (homes, sequence) => {
  const vectors = homes.map((home) => counting(LENGTH, home));
  const models = homes.map(() => Int32Array.from(range(0, LENGTH)));
  const background: Promise<unknown>[] = [];
  const part = (index: number, at: number, length: number): Part => {
    const begin = at % (LENGTH - length + 1);
    return { v: vectors[index].view(begin, begin + length), model: models[index].subarray(begin, begin + length) };
  };
  try {
    for (const { operation, form, vector, otherVector, length, at, otherAt, device, value } of sequence) {
      await operations[operation]({
        ...part(vector, at, length),
        whole: vectors[vector],
        other: part(otherVector, otherAt, length),
        call: forms[form][1],
        device,
        value,
        background,
      });
    }
    await Promise.all(background);
    for (const [index, v] of vectors.entries()) {
      expect(contents(v)).toEqual([...models[index]]);
      for (const device of places) expect(seenOn(device, v)).toEqual([...models[index]]);
    }
  } finally {
    for (const v of vectors) v.dispose();
  }
});

test('vectors agree with plain arrays', { timeout: 60_000 * runs }, async () => {
  await fc.assert(agreesWithModel, { seed, numRuns: 200 * runs });
});

test('vectors agree with plain arrays when devices lag', { timeout: 60_000 * runs }, async () => {
  configure('emu:0', { copyDelayMs: 1, kernelDelayMs: 3 });
  configure('emu:1', { copyDelayMs: 2, kernelDelayMs: 0 });
  await fc.assert(agreesWithModel, { seed: seed + 1, numRuns: 30 * runs });
});
