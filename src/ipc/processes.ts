import { readFileSync } from 'node:fs';

/** Whether the process is known to have ended, with all of its threads. An id of 0 is that of an unknown one. */
export function hasEnded(pid: number): boolean {
  if (pid === 0) return false;
  try {
    process.kill(pid, 0);
    const status = readFileSync(`/proc/${pid}/status`, 'latin1');
    // Until its parent has waited for it, an ended process stays as a zombie with one thread.
    return /^State:\s+Z/m.test(status) && /^Threads:\s+[01]$/m.test(status);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
