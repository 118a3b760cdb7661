// As launching.ts, through koffi alone: a launch and an event record on a stream of this thread's own.
import assert from 'node:assert/strict';
import { BareGpu } from '../bench/peers/bare-gpu.js';
import { type Stint, type StintTask, work } from './stint.js';

const BATCH = 20;

export interface BareLaunchTask extends StintTask {
  device: string;
}

export default function launch(task: BareLaunchTask): Stint {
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

  const stint = work(task, batch, () => gpu.wait());
  assert.equal(gpu.get(counter), stint.calls);
  gpu.close();
  return stint;
}
