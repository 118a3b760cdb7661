// V8 runs a function several times more slowly in its first hundreds of calls. A thread that is blocked while a GPU
// starts has nothing else to do, so it spends that time on small calls on the CPU, which run the same code.
import { isBusy, type Status } from '../native/calls.js';
import { isObserved } from '../trace/reports.js';
import { blockingCalls } from '../wait/steps.js';

/** Each step makes a few calls. It frees what it has made when it is ended. */
type Rehearsal = () => Generator<void, void>;

/** Each entry adds its own when it is imported. They are run once. */
export const rehearsals: Rehearsal[] = [];

/** Statistics and limits leave out the memory that a rehearsal takes. */
export const rehearsal = { isRunning: false };

/** About as many as it takes until V8 has optimized the code. */
const ROUNDS = 2000;

/** Rehearses for as long as `start` is Busy. The caller must be a blocking call that holds no lease of its own. */
export function rehearseWhile(start: () => Status): void {
  if (rehearsals.length === 0 || isObserved() || blockingCalls.deadline !== Infinity) return;
  const running = rehearsals.splice(0).map((begin) => begin());
  const goesOn = (each: ReturnType<Rehearsal>): boolean => {
    try {
      return !each.next().done;
    } catch {
      return false; // the host has no memory left, or a graph is being recorded
    }
  };
  rehearsal.isRunning = true;
  try {
    for (let round = 0; round < ROUNDS && isBusy(start()) && running.every(goesOn); ) round++;
  } finally {
    rehearsal.isRunning = false;
    for (const each of running) each.return();
  }
}
