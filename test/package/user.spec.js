// A user's test, under vitest with no configuration.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { UVec, UVecError } from 'uvec';
import { failNext } from 'uvec/emulator';
import { results } from './uses/kernel.ts';

test('a worker writes, and the test reads', async () => {
  const v = UVec.zeros('int32', 3, { device: 'emu:0' });
  const source = "require('uvec').UVec.attach(require('node:worker_threads').workerData).fill(7);";
  await once(new Worker(source, { eval: true, workerData: v.share() }), 'exit');
  expect(v.read((xs) => [...xs])).toEqual([7, 7, 7]);
});

test('the entries share one library', () => {
  expect(() => failNext('emu:9', 'copy')).toThrow(UVecError);
});

test('a large async copy under fake timers', async () => {
  vi.useFakeTimers();
  const target = new Int32Array(1 << 24);
  await UVec.full('int32', target.length, 7, { device: 'emu:0' }).copyToAsync(target);
  vi.useRealTimers();
  expect(target.at(-1)).toBe(7);
});

test('a kernel takes an enum, a constant and a helper from another module', () => {
  expect(results()).toBe('10,28,62,112');
});
