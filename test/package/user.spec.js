// A user's test, under vitest with no configuration.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { UVec, UVecError } from 'uvec';
import { failNext } from 'uvec/emulator';

test('a worker writes, and the test reads', async () => {
  const v = UVec.zeros('int32', 3, { device: 'emu:0' });
  const source = "require('uvec').UVec.attach(require('node:worker_threads').workerData).fill(7);";
  await once(new Worker(source, { eval: true, workerData: v.share() }), 'exit');
  expect(v.read((xs) => [...xs])).toEqual([7, 7, 7]);
});

test('the entries share one library', () => {
  expect(() => failNext('emu:9', 'copy')).toThrow(UVecError);
});
