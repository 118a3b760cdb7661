// The workers: starts them, kills them, replaces them, and notices one that hangs or dies unasked.
import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import type { Checker } from './checker.js';
import { type Control, DEATHS, type Death } from './control.js';
import { describe } from './errors.js';
import type { Gift } from './operations/lifetime.js';
import { PROFILES, type ProfileName } from './profiles.js';
import type { Random } from './random.js';
import type { StressTask } from './worker.js';

const WORKER = new URL('../workers/stress.js', import.meta.url).href;
/** V8 would let each worker's young generation grow for minutes, which looks like a leak in resident memory. */
const HEAP = { maxYoungGenerationSizeMb: 3 };
const HANG_SECONDS = 30;
/** Where there are at most four workers to a core. With more, each has to wait that much longer for its turn. */
const STARVED_SECONDS = 10;
/** The operations that a worker ends before it may be killed. Those on large vectors take far longer. */
const infancyIn = (profile: ProfileName): number => (profile === 'mixed' ? 100 : 5);

interface Member {
  readonly thread: number;
  readonly abort: AbortController;
  readonly operationsAtBirth: number;
  operations: number;
  progressedAt: number;
  /** How many operations all workers had ended by then. */
  everyonesOperations: number;
  death?: Death | 'terminate';
}

export class WorkerGroup {
  /** By the way of death. A kill counts once its thread has exited. */
  readonly deaths: Record<string, number> = Object.fromEntries(['terminate', ...DEATHS].map((death) => [death, 0]));
  readonly #members = new Set<Member>();
  #lives = 0;

  constructor(
    readonly task: Omit<StressTask, 'thread' | 'life'>,
    readonly checker: Checker,
    readonly control: Control,
    readonly receive: (gift: Gift) => void,
  ) {}

  get kills(): number {
    return Object.values(this.deaths).reduce((sum, count) => sum + count, this.control.killedBorrowers);
  }

  /** Resolves when the run has stopped and every worker has exited. */
  async work(): Promise<void> {
    const keepRunning = async (thread: number): Promise<void> => {
      while (!this.control.stopped && !this.checker.journal.failed) await this.#live(thread);
    };
    await Promise.all(Array.from({ length: this.task.plan.threads }, (_, thread) => keepRunning(thread)));
  }

  /** Refuses while half of the workers are starting, or the run would do little else. */
  killOne(random: Random): boolean {
    if (PROFILES[this.task.plan.profile].lends) return false;
    const working = [...this.#members].filter(
      ({ thread, death, operationsAtBirth }) =>
        !death && this.control.operationsOf(thread) > operationsAtBirth + infancyIn(this.task.plan.profile),
    );
    if (working.length <= this.task.plan.threads / 2) return false;
    // Mostly the youngest, so that others live long enough to be compiled, and to race at full speed.
    const member = random.oneIn(16) ? random.pick(working) : working[working.length - 1];
    if (random.below(10) < 7) {
      this.#terminate(member);
    } else {
      member.death = random.pick(DEATHS);
      this.checker.ledger.doom(member.thread);
      this.control.order(member.thread, member.death);
    }
    return true;
  }

  terminateAll(): void {
    for (const member of this.#members) this.#terminate(member);
  }

  checkProgress(): void {
    const { checker, control } = this;
    const [now, everyonesOperations] = [performance.now(), control.operations];
    const crowding = Math.max(1, this.task.plan.threads / (4 * availableParallelism()));
    for (const member of this.#members) {
      const operations = control.operationsOf(member.thread);
      if (operations !== member.operations)
        Object.assign(member, { operations, progressedAt: now, everyonesOperations });
      const idleSeconds = (now - member.progressedAt) / 1000;
      if (control.hasStarted(member.thread) && idleSeconds >= STARVED_SECONDS * crowding) {
        checker.checkOvertaken(member.thread, idleSeconds, everyonesOperations - member.everyonesOperations);
      }
      checker.checkProgress(member.thread, idleSeconds, HANG_SECONDS);
    }
  }

  /** Workers that are still starting have no request to end. */
  haveProgressedSince(time: number): boolean {
    return [...this.#members].every(
      ({ thread, progressedAt }) => progressedAt >= time || !this.control.hasStarted(thread),
    );
  }

  #terminate(member: Member): void {
    member.death ??= 'terminate';
    this.checker.ledger.doom(member.thread);
    member.abort.abort();
  }

  // A pool for each life, since only the worker's own 'exit' tells that its leases have ended: an aborted task is
  // rejected before that, and a shared pool would hide which worker ran it.
  async #live(thread: number): Promise<void> {
    const { checker, control } = this;
    const operations = control.operationsOf(thread);
    const abort = new AbortController();
    const member: Member = {
      thread,
      abort,
      operations,
      operationsAtBirth: operations,
      progressedAt: performance.now(),
      everyonesOperations: control.operations,
    };
    const failed = (error: unknown): void => {
      const asked = abort.signal.aborted || /^(uncaught error|worker exited with code: 1)$/.test(messageOf(error));
      if (!member.death || !asked) checker.journal.report('unexpected-error', `thread ${thread}: ${describe(error)}`);
    };

    const pool = new Piscina({
      filename: WORKER,
      minThreads: 0,
      maxThreads: 1,
      recordTiming: false,
      resourceLimits: HEAP,
    });
    pool.on('error', failed);
    const task: StressTask = { ...this.task, thread, life: ++this.#lives };
    const ended = pool.run(task, { signal: abort.signal });
    const [worker] = pool.threads;
    const exited = new Promise((resolve) => worker.once('exit', resolve));
    worker.on('message', (message: Gift | Death) => {
      if (message === 'terminate in a lease') abort.abort();
      else if (typeof message === 'object' && 'gift' in message) this.receive(message);
    });
    this.#members.add(member);

    const killed = await ended.then(
      () => false,
      (error) => {
        failed(error);
        return true;
      },
    );
    await worker.terminate();
    await exited;
    this.#members.delete(member);
    checker.ledger.bury(thread);
    control.order(thread, undefined);
    control.setStarted(thread, false);
    if (killed && member.death) this.deaths[member.death]++;
  }
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : '';
}
