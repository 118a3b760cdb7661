// The task of bench/benchmarks/launching-workers.ts: launch on one chunk, again and again.
import assert from 'node:assert/strict';
import { type Device, type Handle, synchronize, UVec } from 'uvec';
import { increment } from '../bench/kernels.js';
import { type TimedRun, type TimedRunTask, work } from '../bench/timed-run.js';

const BATCH = 20;

export interface LaunchTask extends TimedRunTask {
  chunk: Handle<'uint32'>;
  device: Device;
}

function launchBatch(counter: UVec<'uint32'>, device: Device): number {
  for (let i = 0; i < BATCH; i++) increment.launch({ counter }, { device, grid: 1, block: 1 });
  return BATCH;
}

export default function launch(task: LaunchTask): TimedRun {
  const { device } = task;
  const counter = UVec.attach(task.chunk);
  const before = counter.get(0);
  const timedRun = work(
    task,
    () => launchBatch(counter, device),
    () => synchronize(device),
  );
  assert.equal(counter.get(0), before + timedRun.calls);
  counter.dispose();
  return timedRun;
}
