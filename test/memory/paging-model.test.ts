// Random sequences on one paged vector under a spill limit, against a plain array, while the driver's calls fail.
// An element of the model stands for a quarter of a piece, so the vector spans many pieces on a real GPU too.
import fc from 'fast-check';
import { type Device, memoryStats, setMemoryLimit, trim, UVec } from 'uvec';
import { type Fault, failNext, reset, setPieceBytes } from 'uvec/emulator';
import { expect, onTestFinished, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { type Call, forms, refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { expectAllFreed, runs, seed } from '../support/sequences.js';

const LIMIT_PIECES = 6;
const FAULTS: Fault[] = ['reserve', 'alloc', 'map', 'unmap', 'pin'];

interface Step {
  whole: UVec<'int32'>;
  view: UVec<'int32'>;
  model: number[];
  begin: number;
  end: number;
  block: number;
  device: Device;
  value: number;
  call: Call;
}

const operations: Record<string, (step: Step) => Promise<unknown>> = {
  async launch({ view, model, begin, end, device, value, call }) {
    await call(add, 'launch', { x: view, amount: value, n: view.length }, { device, threads: view.length });
    for (let at = begin; at < end; at++) model[at] += value;
  },
  async fill({ view, model, begin, end, device, value, call }) {
    await call(view, 'fill', value, { device });
    model.fill(value, begin, end);
  },
  async read({ view, model, begin, end, block, call }) {
    const lasts = (xs: Int32Array) => model.slice(begin, end).map((_, at) => xs[(at + 1) * block - 1]);
    expect(await call(view, 'read', lasts)).toEqual(model.slice(begin, end));
  },
  lease: async ({ view, device, call }) => (await call(view, 'lease', 'write', { device })).release(),
  evictRange: ({ view, device, call }) => call(view, 'evictRange', device),
  evict: ({ whole, device, call }) => call(whole, 'evict', device),
  async append({ whole, view, model, begin, end, device, call }) {
    await call(whole, 'append', view, { device });
    model.push(...model.slice(begin, end));
  },
  async resize({ whole, model, block, value, call }) {
    await call(whole, 'resize', value * block);
    model.splice(value);
    while (model.length < value) model.push(0);
  },
  reserve: ({ whole, block, device, value, call }) => call(whole, 'reserve', value * block, { device }),
  shrinkToFit: ({ whole, call }) => call(whole, 'shrinkToFit'),
  trim: async ({ device }) => trim(device),
};

const steps = fc.array(
  fc.record({
    operation: fc.constantFrom(...Object.keys(operations)),
    form: fc.nat(1),
    at: fc.nat(100),
    length: fc.nat(16),
    onHost: fc.boolean(),
    value: fc.nat(60),
    fault: fc.option(fc.record({ kind: fc.constantFrom(...FAULTS), after: fc.nat(2) }), { freq: 2 }),
  }),
  { maxLength: 25, size: 'max' },
);

test.each(accelerators)('a paged vector agrees with a plain array on %s', { timeout: 60_000 * runs }, async (gpu) => {
  const isEmulated = gpu.startsWith('emu');
  const pieceBytes = isEmulated ? 64 : 2 ** 21;
  const block = pieceBytes / 16;
  setPieceBytes(pieceBytes);
  setMemoryLimit(gpu, LIMIT_PIECES * pieceBytes, { spill: true, collect: false });
  onTestFinished(() => {
    setPieceBytes(null);
    setMemoryLimit(gpu, Number.POSITIVE_INFINITY);
  });
  const property = fc.asyncProperty(steps, async (sequence) => {
    const model: number[] = Array(30).fill(1);
    const whole = UVec.full('int32', model.length * block, 1);
    try {
      for (const { operation, form, at, length, onHost, value, fault } of sequence) {
        const begin = at % (model.length + 1);
        const end = Math.min(begin + length, model.length);
        const view = whole.view(begin * block, end * block);
        if (fault && isEmulated) failNext(gpu, fault.kind, { after: fault.after });
        const step = {
          whole,
          view,
          model,
          begin,
          end,
          block,
          device: onHost ? 'cpu' : gpu,
          value,
          call: forms[form][1],
        };
        await operations[operation](step).catch((error) => {
          expect(error).toEqual(
            operation.startsWith('evict') && onHost ? refusal('ARGUMENT') : refusal('OUT_OF_MEMORY'),
          );
        });
        if (isEmulated) reset(gpu);
        expect(memoryStats(gpu).usedBytes).toBeLessThanOrEqual(LIMIT_PIECES * pieceBytes);
        expect(whole.length).toBe(model.length * block);
      }
      expect(whole.chunks(block).map((each) => [each.get(0), each.get(block - 1)])).toEqual(
        model.map((value) => [value, value]),
      );
    } finally {
      whole.dispose();
    }
    await expectAllFreed();
  });
  await fc.assert(property, { seed, numRuns: (isEmulated ? 300 : 40) * runs });
  if (!isEmulated) return;
  const trimmed = (): number => {
    trim(gpu);
    return memoryStats(gpu).reservedBytes;
  };
  await expect.poll(trimmed).toBe(0);
});
