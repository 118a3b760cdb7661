// A thread's records past the first few are found through an index. It must find exactly the conflicts that a scan would.
import fc from 'fast-check';
import { memoryStats, UVec } from 'uvec';
import { expect, test, vi } from 'vitest';
import { native } from '../../dist/lib/internals.js';
import { refusal } from '../support/expect.js';
import { runs, seed } from '../support/sequences.js';
import { signal } from '../support/signals.js';
import { spawn } from '../support/threads.js';
import { counting } from '../support/vectors.js';

const LENGTH = 300;

test('random leases are granted exactly when no held one conflicts', () => {
  const size = fc.oneof(fc.nat(3), fc.nat(40), fc.nat(LENGTH));
  const attempt = fc.record({ vector: fc.nat(1), begin: fc.nat(LENGTH), size, writes: fc.nat(3), ends: fc.nat(400) });
  const property = fc.property(fc.array(attempt, { minLength: 150, maxLength: 300 }), (attempts) => {
    const vectors = [UVec.zeros('uint8', LENGTH), UVec.zeros('uint8', LENGTH)];
    const held: { vector: number; begin: number; end: number; mode: string; release(): void }[] = [];
    for (const { vector, begin, size, writes, ends } of attempts) {
      const [end, mode] = [Math.min(begin + size, LENGTH), writes === 0 ? 'write' : 'read'] as const;
      const conflicts = held.some(
        (other) =>
          other.vector === vector &&
          Math.max(begin, other.begin) < Math.min(end, other.end) &&
          [mode, other.mode].includes('write'),
      );
      const take = () => vectors[vector].view(begin, end).lease(mode, { timeoutMs: 0 });
      if (conflicts) expect(take).toThrow(refusal('DEADLOCK'));
      else {
        const lease = take();
        held.push({ vector, begin, end, mode, release: () => lease.release() });
      }
      held.splice(ends, 1)[0]?.release();
    }
    for (const lease of held) lease.release();
  });
  fc.assert(property, { seed, numRuns: 20 * runs });
});

test('with thousands of leases held, reading again still makes no native call', () => {
  const [v, other] = [counting(5000), counting(1)];
  const leases = v.chunks(1).map((chunk) => chunk.lease('read'));
  other.read(() => {});
  const spies = [vi.spyOn(native.leases, 'findClashes'), vi.spyOn(native.leases, 'publishRecord')];
  other.read(() => {});
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  vi.restoreAllMocks();
  for (const lease of leases) lease.release();
});

test('an indexed lease keeps a disposed vector until it ends', () => {
  const [filler, v] = [counting(50), counting(1)];
  const leases = [...filler.chunks(1), v].map((each) => each.lease('read'));
  const { mirrors } = memoryStats('cpu');
  v.dispose();
  expect(memoryStats('cpu').mirrors).toBe(mirrors);
  for (const lease of leases) lease.release();
  expect(memoryStats('cpu').mirrors).toBe(mirrors - 1);
});

test("a thread's indexed leases exclude others, and its death poisons and ends them", async () => {
  const [v, inside] = [counting(101), signal()];
  const thread = spawn(
    ({ UVec, raise, signal, waitFor }, { handle, inside }) => {
      for (const chunk of UVec.attach(handle).view(0, 100).chunks(1)) chunk.lease('write');
      raise(inside);
      waitFor(signal());
    },
    { handle: v.share(), inside },
  );
  await thread.until(inside);
  expect(() => v.get(99, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
  expect(v.get(100, { timeoutMs: 0 })).toBe(100);
  await thread.worker.terminate();
  expect(() => v.get(99, { timeoutMs: 0 })).toThrow(refusal('POISONED'));
  v.fill(1, { timeoutMs: 0 });
});

test('an append looks at a bounded number of extents', () => {
  const v = UVec.zeros('int32', 2000, { device: 'emu:0', capacity: 3000 });
  for (let i = 0; i < 1000; i++) v.view(2 * i, 2 * i + 1).fill(1, { device: 'cpu' });
  const describe = vi.spyOn(native.residency, 'describe');
  v.append([5]);
  expect(Math.max(...describe.mock.results.map(({ value }) => value))).toBeLessThanOrEqual(64);
  vi.restoreAllMocks();
  expect(v.view(2000).validOn()).toEqual(['emu:0']);
});
