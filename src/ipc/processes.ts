import { readFileSync } from 'node:fs';

/** Until its parent has waited for it, an ended process stays as a zombie with one thread. */
function isZombie(pid: number): boolean {
  try {
    const status = readFileSync(`/proc/${pid}/status`, 'latin1');
    return /^State:\s+[ZX]/m.test(status) && /^Threads:\s+[01]$/m.test(status);
  } catch {
    return false;
  }
}

function isGone(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** Whether the process is known to have ended, with all of its threads. An id of 0 is that of an unknown one. */
export function hasEnded(pid: number): boolean {
  // In this order, since a zombie may go between the two questions.
  return pid !== 0 && (isZombie(pid) || isGone(pid));
}
