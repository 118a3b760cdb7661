// Telling whether a borrower's process has ended.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { hasEnded } from '../../src/ipc/processes.js';

test('a running process has not ended, and neither has an unknown one', () => {
  expect([hasEnded(process.pid), hasEnded(0)]).toEqual([false, false]);
});

test('a killed process has ended before, while and after its parent waits for it', async () => {
  for (let round = 0; round < 40; round++) {
    const parent = spawn('sh', ['-c', 'sleep 60 & echo $!; wait']);
    onTestFinished(() => void parent.kill('SIGKILL'));
    const pid = Number((await once(parent.stdout, 'data'))[0]);
    parent.kill('SIGSTOP');
    process.kill(pid, 'SIGKILL');
    await expect.poll(() => hasEnded(pid), { interval: 1, timeout: 10_000 }).toBe(true);
    parent.kill('SIGCONT');
    expect(Array.from({ length: 200 }, () => hasEnded(pid))).not.toContain(false);
    await once(parent, 'exit');
    expect(hasEnded(pid)).toBe(true);
  }
});
