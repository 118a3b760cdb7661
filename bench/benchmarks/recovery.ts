// How long a waiter is held up by a dead writer: from the call of terminate() until the waiter has the lease.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { UVec } from 'uvec';

const ROUNDS = 100;
const TARGET_MS = 50;

async function measure(form: 'blocking' | 'async', round: number): Promise<number> {
  const v = UVec.zeros('int32', 1);
  const holder = new Worker(new URL('../workers/holder.js', import.meta.url), { workerData: v.share() });
  await once(holder, 'message');
  const granted = form === 'async' ? v.overwriteAsync(() => performance.now()) : undefined;
  await setTimeout(round % 20); // so that the death falls anywhere in the waiter's sleep
  const killed = performance.now();
  const exited = holder.terminate();
  const delay = (await (granted ?? v.overwrite(() => performance.now()))) - killed;
  await exited;
  v.dispose();
  return delay;
}

for (const form of ['blocking', 'async'] as const) {
  const delays: number[] = [];
  for (let round = 0; round < ROUNDS; round++) delays.push(await measure(form, round));
  delays.sort((a, b) => a - b);
  const [median, worst] = [delays[ROUNDS / 2], delays[ROUNDS - 1]];
  const verdict = worst <= TARGET_MS ? 'met' : 'MISSED';
  console.log(
    `${form}: median ${median.toFixed(1)} ms, worst ${worst.toFixed(1)} ms; target ${TARGET_MS} ms ${verdict}`,
  );
  if (worst > TARGET_MS) process.exitCode = 1;
}
