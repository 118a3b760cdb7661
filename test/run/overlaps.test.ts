// Calls whose operands are parts of one vector, and so need temporary memory or see that vector's length twice.
import { copyRanges, memoryStats, record, setMemoryLimit, synchronize, UVec } from 'uvec';
import { lose, reset } from 'uvec/emulator';
import { sort } from 'uvec/ops';
import { describe, expect, onTestFinished, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { fromText } from '../support/each.js';
import { refusal } from '../support/expect.js';
import { signal } from '../support/signals.js';
import { spawn } from '../support/threads.js';
import { ints, owned } from '../support/vectors.js';

const LENGTH = 2 ** 21;
const shift = fromText({ x: { read: 'int32' }, y: { write: 'int32' } }, 'y[i] = x[i + 1];');

/** Each moves the second element to the first. */
const SHIFTS: [string, (v: UVec<'int32'>) => void][] = [
  ['copyFrom', (v) => v.view(0, v.length - 1).copyFrom(v.view(1))],
  ['copyRanges', (v) => copyRanges({ source: v, target: v, sourceBegins: [1], targetBegins: [0], lengths: [1] })],
  ['an each kernel', (v) => shift.launch({ x: v, y: v.view(0, 1) }, { threads: 1, device: v.validOn()[0] })],
];

describe.each(allDevices)('on %s', (device) => {
  test.each(SHIFTS)('%s works on a vector that fills the memory limit', (_, run) => {
    const v = owned(UVec.zeros('int32', LENGTH, { device }));
    v.view(1, 2).fill(7);
    setMemoryLimit(device, memoryStats(device).usedBytes + 2 ** 16, { collect: false });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    run(v);
    expect(v.get(0)).toBe(7);
  });

  test('a poisoned vector is refused as the source of a copy to itself', () => {
    const v = owned(ints([1, 2]));
    v.copyFrom(v, { device });
    v.lease('write').abort();
    expect(() => v.copyFrom(v, { device })).toThrow(refusal('POISONED'));
  });
});

test('scratch memory that a thread keeps stays out of the statistics after its GPU is lost', async () => {
  for (const _ of ['before', 'after']) {
    const v = UVec.zeros('int32', 1000, { device: 'emu:3' });
    SHIFTS[0][1](v);
    v.dispose();
    synchronize('emu:3');
    await expect.poll(() => memoryStats('emu:3').usedBytes).toBe(0);
    lose('emu:3');
    reset('emu:3');
  }
});

test('a vector has one length in each call, though another thread keeps changing it', async () => {
  const [v, started] = [owned(UVec.zeros('int32', 4, { capacity: 1000 })), signal()];
  const thread = spawn(
    ({ UVec, raise }, { handle, started }) => {
      const shared = UVec.attach(handle);
      for (;;) {
        while (shared.length < 200) shared.append([7]);
        shared.resize(4);
        raise(started);
      }
    },
    { handle: v.share(), started },
  );
  await thread.until(started);
  expect(() => {
    for (let round = 0; round < 20_000; round++) {
      v.copyFrom(v);
      record('cpu', () => sort(v, { out: v })).dispose();
    }
  }).not.toThrow();
});
