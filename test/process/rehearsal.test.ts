// The small calls that a thread makes while it waits for a GPU to start must leave no trace.
import { expect, test } from 'vitest';
import { runScript } from '../support/child.js';

test('a rehearsal waits for no queued work, and shows in no statistics', async () => {
  const { stdout, stderr } = await runScript(`
    import { kernel, memoryStats, UVec } from 'uvec';
    import 'uvec/ops';
    import { rehearseWhile } from './dist/lib/internals.js';
    const endless = kernel({
      name: 'endless',
      params: { x: { write: 'float64' } },
      each(i, { x }) {
        let sum = 1;
        while (sum < 3) sum = Math.sin(sum) + 1;
        x[i] = sum;
      },
    });
    await endless.launchAsync({ x: UVec.zeros('float64', 1) }, { threads: 1, device: 'cpu' });
    const before = memoryStats('cpu');
    let rounds = 0;
    rehearseWhile(() => (++rounds < 20 ? -1 : 0));
    console.log(rounds, memoryStats('cpu').peakBytes === before.peakBytes);
    process.kill(process.pid, 'SIGKILL');
  `);
  expect(stdout, stderr).toBe('20 true\n');
});
