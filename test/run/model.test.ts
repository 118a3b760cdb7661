// Random sequences of operations on two vectors, against plain arrays.
import fc from 'fast-check';
import { type Device, kernel, memoryStats, record, Stream, setMemoryLimit, struct, trim, UVec } from 'uvec';
import { configure, setPieceBytes } from 'uvec/emulator';
import * as ops from 'uvec/ops';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { runPair } from '../../stress/pairs.js';
import { Random } from '../../stress/random.js';
import { type Call, forms, refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { arenaAt, expectAllFreed, home, place, places, runs, seed } from '../support/sequences.js';
import { contents, range, seenOn, sum } from '../support/vectors.js';

const LENGTH = 24;

/** A view and the same range of its model. */
interface Part {
  v: UVec<'int32'>;
  model: Int32Array;
}

/** A whole vector, with objects that were made before it changed. */
interface Subject extends Part {
  attached: UVec<'int32'>;
  early: UVec<'int32'>;
}

function subjectOf(v: UVec<'int32'>, model: Int32Array): Subject {
  return { v, model, attached: UVec.attach(v.share()), early: v.view(v.length >> 1) };
}

function resized(model: Int32Array, length: number): Int32Array {
  return Int32Array.from({ length }, (_, i) => model[i] ?? 0);
}

function replace(subject: Subject, v: UVec<'int32'>, model: Int32Array): void {
  subject.v.dispose();
  Object.assign(subject, subjectOf(v, model.slice()));
}

const addEach = kernel({
  name: 'add',
  params: { x: { write: 'int32' }, amount: 'int32' },
  each(i, { x, amount }) {
    x[i] += amount;
  },
});

const Pair = struct({ first: 'int32', second: 'int32' });

interface Step extends Part {
  whole: Subject;
  otherWhole: Subject;
  /** Up to twice the first length. */
  size: number;
  /** The device, or none. */
  placed: { device?: Device };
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
  async launchEach({ v, model, device, value, call }) {
    await call(addEach, 'launch', { x: v, amount: value }, { device, threads: v.length + 1 });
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
  async replay({ v, model, other, device, value, call }) {
    const graph = record(device, () => {
      v.copyFrom(other.v);
      if (value % 2 === 0) add.launch({ x: v, amount: value, n: v.length }, { threads: v.length });
    });
    await call(graph, 'run');
    graph.dispose();
    model.set(other.model.map((x) => x + (value % 2 === 0 ? value : 0)));
  },
  async sortInto({ v, model, other, placed, call }) {
    await call(ops, 'sort', other.v, { ...placed, out: v });
    model.set(other.model.toSorted());
  },
  async scanInto({ v, model, other, placed, call }) {
    await call(ops, 'scan', other.v, { ...placed, out: v });
    model.set(other.model.map((_, at) => sum(other.model.subarray(0, at + 1))));
  },
  async mapInto({ v, model, other, placed, value, call }) {
    await call(ops, 'map', { v, w: other.v, value }, ({ v, w, value }) => (v ^ w) + value, { ...placed, out: v });
    model.set(model.map((x, at) => Math.min((x ^ other.model[at]) + value, 2 ** 31 - 1)));
  },
  async countInto({ v, model, other, placed, call }) {
    await call(ops, 'scatter', v, other.v, 1, { ...placed, reduce: 'add', outOfRange: 'skip' });
    for (const index of other.model.slice()) model[index]++;
  },
  async matmul({ v, model, other, placed, call }) {
    const [a, b] = [model, other.model].map(
      ({ buffer, byteOffset, byteLength }) => new Uint8Array(buffer, byteOffset, byteLength),
    );
    if (a.length > 33_025) return;
    const product = await call(ops, 'matmul', v.reinterpret('uint8'), other.v.reinterpret('uint8'), placed);
    expect(product.get(0)).toBe(a.reduce((total, byte, at) => total + byte * b[at], 0));
    product.dispose();
  },
  async nearest({ v, model, other, placed, call }) {
    const [queries, rows] = [model, other.model].map(
      ({ buffer, byteOffset, byteLength }) => new Uint8Array(buffer, byteOffset, byteLength),
    );
    if (rows.length === 0 || queries.length * rows.length > 2 ** 20) return;
    const found = await call(
      ops,
      'nearest',
      v.reinterpret('uint8').tensor([queries.length, 1]),
      other.v.reinterpret('uint8'),
      1,
      placed,
    );
    const least = Array.from(queries, (query) =>
      rows.reduce((best, row) => Math.min(best, (row - query) ** 2), Infinity),
    );
    expect([...found.scores.toTypedArray()]).toEqual(least);
    found.dispose();
  },
  async sum({ v, model, placed, call }) {
    const total = await call(ops, 'sum', v, placed);
    expect(total.get(0)).toBe(BigInt(sum(model)));
    total.dispose();
  },
  async select({ v, model, other, placed, call }) {
    const kept = await call(ops, 'select', v, other.v, placed);
    expect(contents(kept)).toEqual([...model.filter((_, at) => other.model[at] !== 0)]);
    kept.dispose();
  },
  async scatter({ v, model, other, placed, call }) {
    await call(ops, 'scatter', v, other.v, other.v, { ...placed, outOfRange: 'skip' });
    for (const index of other.model.slice()) model[index] = index;
  },
  async fillOnStream({ v, model, device, value, call }) {
    const stream = new Stream(device);
    await call(v, 'fill', value, { stream });
    stream.dispose();
    model.fill(value);
  },
  prefetch({ v, device, background }) {
    // The vector may be shortened or replaced meanwhile.
    background.push(v.prefetch(device).catch((error) => expect(error).toEqual(refusal('RANGE', 'DISPOSED'))));
  },
  async evict({ whole, device, call }) {
    const evicted = call(whole.v, 'evict', device);
    await (device === 'cpu' ? evicted.catch((error) => expect(error).toEqual(refusal())) : evicted);
  },
  async evictRange({ v, device, call }) {
    const evicted = call(v, 'evictRange', device);
    await (device === 'cpu' ? evicted.catch((error) => expect(error).toEqual(refusal('ARGUMENT'))) : evicted);
  },
  async resize({ whole, size, placed, call }) {
    await call(whole.attached, 'resize', size, placed);
    whole.model = resized(whole.model, size);
  },
  async resizeAfresh({ whole, size, placed, call }) {
    await call(whole.v, 'resize', size, { ...placed, preserve: false });
    whole.model = new Int32Array(size);
  },
  async resizeThenFill({ whole, size, placed, value, call }) {
    const kept = Math.min(size, whole.model.length);
    await call(whole.v, 'resize', size, { ...placed, zero: false });
    await call(whole.v.view(kept), 'fill', value);
    whole.model = resized(whole.model, size).fill(value, kept);
  },
  async reserve({ whole, size, placed, call }) {
    await call(whole.v, 'reserve', size, placed);
    expect(whole.v.capacity).toBeGreaterThanOrEqual(size);
  },
  async shrinkToFit({ whole, placed, call }) {
    await call(whole.v, 'shrinkToFit', placed);
    expect(whole.v.capacity).toBe(whole.model.length);
  },
  async clear({ whole, call }) {
    await call(whole.v, 'clear');
    whole.model = new Int32Array(0);
  },
  async appendArray({ whole, size, placed, value, call }) {
    const added = range(value, value + (size >> 1));
    expect(await call(whole.v, 'append', added, placed)).toBe(whole.model.length);
    whole.model = Int32Array.of(...whole.model, ...added);
  },
  async appendVector({ whole, other, placed, call }) {
    expect(await call(whole.attached, 'append', other.v, placed)).toBe(whole.model.length);
    whole.model = Int32Array.of(...whole.model, ...other.model);
  },
  async swap({ whole, otherWhole, call }) {
    await call(whole.v, 'swap', otherWhole.attached);
    [whole.model, otherWhole.model] = [otherWhole.model, whole.model];
  },
  async clone({ whole, other, call }) {
    replace(whole, await call(other.v, 'clone'), other.model);
  },
  intoChunks({ whole, size, value }) {
    const length = size + 1;
    if (whole.model.length === 0) return;
    const chunks = whole.v.intoChunks(length);
    const index = Math.abs(value) % chunks.length;
    replace(whole, chunks.splice(index, 1)[0], whole.model.subarray(index * length, (index + 1) * length));
    for (const chunk of chunks) {
      chunk.fill(-1);
      chunk.dispose();
    }
  },
  async equals({ v, model, other, call }) {
    expect(await call(v, 'equals', other.v)).toBe(String(model) === String(other.model));
  },
  async hash({ v, model, call }) {
    const plain = UVec.from(model);
    expect([await call(v, 'hash'), await call(v, 'equals', plain)]).toEqual([plain.hash(), true]);
    plain.dispose();
  },
  iterate({ v, model }) {
    expect([...v]).toEqual([...model]);
  },
  async readOldObjects({ whole: { attached, early, model }, call }) {
    const read = (v: UVec<'int32'>) => call(v, 'read', (xs: Int32Array) => [...xs]);
    const end = early.begin + early.length;
    expect(await read(attached)).toEqual([...model]);
    if (end > model.length) await expect(read(early)).rejects.toEqual(refusal('RANGE'));
    else expect(await read(early)).toEqual([...model.subarray(early.begin, end)]);
  },
  async fillRecords({ whole, size, placed, value, call }) {
    const length = Math.min(size, whole.model.length) & ~1;
    await call(whole.v.view(0, length).reinterpret(Pair), 'fill', { first: value, second: 1 }, placed);
    for (let i = 0; i < length; i += 2) whole.model.set([value, 1], i);
  },
  async fillWrapped({ v, model, device, value, call }) {
    if (device === 'cpu') return;
    const lease = await call(v, 'lease', 'write', { device });
    await new Promise<void>((onRelease) => {
      const wrapped = UVec.wrap<'int32'>(lease.span, { device, stream: lease.stream, onRelease });
      expect(contents(wrapped)).toEqual([...model]);
      wrapped.fill(value, { device });
      wrapped.dispose();
    });
    lease.release();
    model.fill(value);
  },
  trim({ device }) {
    trim(device);
  },
};

const steps = fc.array(
  fc.record({
    operation: fc.constantFrom(...Object.keys(operations)),
    form: fc.nat(1),
    vector: fc.nat(1),
    otherVector: fc.nat(1),
    length: fc.nat(LENGTH),
    at: fc.nat(LENGTH),
    otherAt: fc.nat(LENGTH),
    size: fc.nat(2 * LENGTH),
    named: fc.boolean(),
    device: place,
    value: fc.integer({ min: -1000, max: 1000 }),
  }),
  { maxLength: 30, size: 'max' },
);

function partOf({ v, model }: Part, at: number, length: number): Part {
  const begin = at % (model.length - length + 1);
  return { v: v.view(begin, begin + length), model: model.subarray(begin, begin + length) };
}

/** `before` runs ahead of each step. */
const agreesWithModel = (before?: (step: Step) => void) =>
  fc.asyncProperty(fc.tuple(home, home), steps, async (homes, sequence) => {
    const arenas = homes.map(arenaAt);
    const subjects = homes.map(({ device }, index) => {
      const model = Int32Array.from(range(0, LENGTH));
      return subjectOf(UVec.from(model, { device, arena: arenas[index] }), model);
    });
    const background: Promise<unknown>[] = [];
    try {
      for (const { operation, form, vector, otherVector, at, otherAt, named, device, ...rest } of sequence) {
        const [whole, otherWhole] = [subjects[vector], subjects[otherVector]];
        const length = Math.min(rest.length, whole.model.length, otherWhole.model.length);
        const step: Step = {
          ...rest,
          ...partOf(whole, at, length),
          whole,
          otherWhole,
          other: partOf(otherWhole, otherAt, length),
          call: forms[form][1],
          device,
          placed: named ? { device } : {},
          background,
        };
        before?.(step);
        await operations[operation](step);
      }
      await Promise.all(background);
      for (const { v, model } of subjects) {
        expect(contents(v)).toEqual([...model]);
        for (const device of places) expect(seenOn(device, v)).toEqual([...model]);
      }
    } finally {
      for (const each of [...subjects.map(({ v }) => v), ...arenas]) each?.dispose();
    }
    await expectAllFreed();
  });

describe.each([
  ['whole', null],
  ['paged', 16],
])('%s vectors agree with plain arrays', (_, pieceBytes) => {
  beforeEach(() => {
    setPieceBytes(pieceBytes);
    return () => setPieceBytes(null);
  });

  test('wherever they are', { timeout: 60_000 * runs }, async () => {
    await fc.assert(agreesWithModel(), { seed, numRuns: (pieceBytes ? 120 : 250) * runs });
  });

  test('when devices lag', { timeout: 60_000 * runs }, async () => {
    configure('emu:0', { copyDelayMs: 1, kernelDelayMs: 3 });
    configure('emu:1', { copyDelayMs: 2, kernelDelayMs: 0 });
    await fc.assert(agreesWithModel(), { seed: seed + 1, numRuns: 30 * runs });
  });

  test('when two calls run at once', { timeout: 60_000 * runs }, async () => {
    const random = new Random(seed, pieceBytes ?? 0);
    for (let round = 0; round < 2500 * runs; round++) {
      if (round === 2000 * runs) configure('emu:0', { copyDelayMs: 1, kernelDelayMs: 1 });
      expect(await runPair((bound) => random.below(bound), places)).toBeUndefined();
    }
    await expectAllFreed();
  });

  test('when they are spilled', { timeout: 60_000 * runs }, async () => {
    const bytes = 1 << 20;
    for (const device of places.slice(1)) {
      setMemoryLimit(device, bytes, { spill: true });
      onTestFinished(() => setMemoryLimit(device, Number.POSITIVE_INFINITY));
    }
    // It asks for one byte more than is free, so that the oldest mirror goes, if it can.
    const crowd = ({ whole: { v }, value }: Step): void => {
      const [crowded] = v.validOn().filter((each) => each !== 'cpu' && each !== v.arena?.device);
      if (!crowded || v.length === 0 || value % 2 === 0) return;
      try {
        UVec.uninitialized('uint8', bytes - memoryStats(crowded).usedBytes + 1, { device: crowded }).dispose();
      } catch (error) {
        expect(error).toEqual(refusal('OUT_OF_MEMORY'));
      }
    };
    await fc.assert(agreesWithModel(crowd), { seed: seed + 2, numRuns: 60 * runs });
  });
});
