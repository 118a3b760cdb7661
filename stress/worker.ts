// The task of the stress harness: run operations until the run stops or this thread is killed.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import { type Handle, synchronize, UVec } from 'uvec';
import { BorrowingProcess } from './borrowing-process.js';
import { Checker } from './checker.js';
import { Control, type Death } from './control.js';
import { describe, isInjected } from './errors.js';
import { attachFixtures, type FixtureHandles } from './fixtures.js';
import { sleep, spoil } from './holding.js';
import { Journal } from './journal.js';
import { Lane, type Surroundings } from './lane.js';
import { Ledger } from './ledger.js';
import { NAMES, OPERATIONS } from './operations/index.js';
import { LANES, type Plan } from './plan.js';
import { PROFILES } from './profiles.js';
import { Racer, type RaceTicket } from './races.js';
import { Random } from './random.js';
import { Runner } from './runner.js';

export interface StressTask {
  plan: Plan;
  /** A killed worker's successor has the same `thread`, and a new `life`. */
  thread: number;
  life: number;
  vectors: Handle<'uint32'>[];
  fixtures: FixtureHandles;
  races: RaceTicket;
  ledger: SharedArrayBuffer;
  journal: SharedArrayBuffer;
  control: SharedArrayBuffer;
}

const { auditAsyncCalls }: typeof import('../src/internals.js') = await import(
  new URL('../lib/internals.js', import.meta.url).href
);

export default async function stress(task: StressTask): Promise<void> {
  const { plan, thread } = task;
  const control = new Control(task.control);
  const journal = new Journal(task.journal, NAMES);
  const around: Surroundings = {
    plan,
    thread,
    random: new Random(plan.seed, task.life),
    checker: new Checker(new Ledger(task.ledger), journal),
    vectors: task.vectors.map((handle) => UVec.attach(handle)),
    fixtures: attachFixtures(task.fixtures),
    windows: [],
  };
  if (PROFILES[plan.profile].lends) around.borrower = new BorrowingProcess(around, control);
  const runner = new Runner(around, control);
  const racer = new Racer(plan, task.races);
  const lanes = Array.from({ length: LANES }, (_, number) => new Lane(around, number));

  const turn = PROFILES[plan.profile].turn(thread);
  auditAsyncCalls(() => journal.report('blocked-async-call', describe(new Error('an async call blocked its thread'))));
  control.setStarted(thread, true);

  // The two forms take turns: a blocking call that met a lease of its own thread would be refused as a deadlock.
  while (!control.stopped && !journal.failed) {
    if (around.borrower) await around.borrower.revive();
    for (let count = 0; count < turn.blocking && !journal.failed && !control.orderFor(thread); count++) {
      racer.race();
      runner.runBlocking(lanes[0]);
    }
    if (turn.async) await Promise.all(lanes.map((lane) => runner.runAsync(lane)));
    else for (const device of plan.devices) synchronize(device); // or the emulator's queue would grow without end
    await nextTurn();
    const death = control.orderFor(thread);
    if (death)
      await die(lanes[0], death).catch((error) => (isInjected(error, plan) ? undefined : Promise.reject(error)));
  }
  await around.borrower?.stop();
}

/** Settles only if it cannot get its lease. */
async function die(lane: Lane, death: Death): Promise<void> {
  lane.begin(OPERATIONS.length, true);
  const target = lane.riskyTarget();
  if (death === 'uncaught error') {
    await target.view.overwriteAsync((array) => {
      spoil(lane, target, array);
      return new Promise(() =>
        setImmediate(() => {
          throw new Error(death);
        }),
      );
    });
  }
  target.view.overwrite((array) => {
    spoil(lane, target, array);
    if (death === 'process.exit') process.exit(1);
    parentPort?.postMessage(death);
    sleep(Number.POSITIVE_INFINITY);
  });
}
