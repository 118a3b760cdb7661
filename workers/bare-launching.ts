// As launching.ts, through koffi alone: a launch and an event record on a stream of this thread's own.
import assert from 'node:assert/strict';
import { BareGpu } from '../bench/peers/bare-gpu.js';
import { type TimedRun, type TimedRunTask, work } from '../bench/timed-run.js';

const BATCH = 20;

export interface BareLaunchTask extends TimedRunTask {
  device: string;
}

export default function launch(task: BareLaunchTask): TimedRun {
  const gpu = new BareGpu(task.device);
  const [counter, event] = [gpu.allocate(1), gpu.event()];
  const increment = gpu.kernel('increment', [counter]);
  gpu.fill(counter, 1, 0);

  function batch(): number {
    for (let i = 0; i < BATCH; i++) {
      increment.launch();
      gpu.cu.eventRecord(event, gpu.stream);
    }
    return BATCH;
  }

  const timedRun = work(task, batch, () => gpu.wait());
  assert.equal(gpu.get(counter), timedRun.calls);
  gpu.close();
  return timedRun;
}
