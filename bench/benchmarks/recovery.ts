// How long a waiter is held up by a dead writer: from the call of terminate() until the waiter has the lease.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { UVec } from 'uvec';
import { type Benchmark, COLD, type Row } from '../benchmark.js';
import { local } from '../trial.js';

const FORMS = ['blocking', 'async'] as const;

async function outliveWriter(form: (typeof FORMS)[number], round: number): Promise<number> {
  const v = UVec.zeros('int32', 1);
  const holder = new Worker(new URL('../../workers/holder.js', import.meta.url), { workerData: v.share() });
  await once(holder, 'message');
  const granted = form === 'async' ? v.overwriteAsync(() => performance.now()) : undefined;
  await setTimeout(round % 20); // so that the death falls anywhere in the waiter's sleep
  const killed = performance.now();
  const exited = holder.terminate();
  const delay = (await (granted ?? v.overwrite(() => performance.now()))) - killed;
  await exited;
  v.dispose();
  return delay * 1000;
}

export const recovery: Benchmark = {
  id: 'recovery',
  needs: 'host',
  rows: () =>
    FORMS.map(
      (form): Row => ({
        part: form,
        title: `from a writer's termination to the lease of the next, ${form}`,
        contenders: [local('uvec', () => ({ run: (round) => outliveWriter(form, round) }))],
        pace: { ...COLD, rounds: 100 },
        target: { kind: 'worst', bound: 50_000 },
      }),
    ),
};
