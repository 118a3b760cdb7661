// One run, from the main thread: set up, keep the workers under fire, audit, report.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { UVec } from 'uvec';
import { markFreedMemory, reset, setPieceBytes } from 'uvec/emulator';
import { auditContents, auditMemory, type Leak } from './audit.js';
import { Checker } from './checker.js';
import { loseDevice, varyDelays } from './conditions.js';
import { Control } from './control.js';
import { describe, despiteFaults } from './errors.js';
import { FixtureOwner } from './fixtures.js';
import { Journal } from './journal.js';
import { KERNELS } from './kernels.js';
import { LAST_STAMP, Ledger, WHOLE } from './ledger.js';
import { belongsTo, NAMES, OPERATIONS } from './operations/index.js';
import type { Gift } from './operations/lifetime.js';
import { PAIR_KERNELS } from './pair-calls.js';
import type { Vector } from './plan.js';
import { isEmulated, LENGTH, type Plan, type Request, socketOf } from './plan.js';
import { PROFILES } from './profiles.js';
import { RaceStarter } from './races.js';
import { Random } from './random.js';
import type { Progress, Report, Sample } from './report.js';
import { keepTight, squeeze } from './squeeze.js';
import { WorkerGroup } from './worker-group.js';

const TICK_MS = 20;
const DRAIN_MS = 50;
const RACES_PER_SQUEEZE = 5;
const KEPT_SAMPLES = 120;
/** How long workers get to leave after a violation, and then to be terminated. */
const GRACE_MS = 2000;

/** Rejects if the run cannot be set up. Whatever goes wrong after that is a violation in the report. */
export async function runStress(request: Request, onProgress: (progress: Progress) => void): Promise<Report> {
  for (const device of request.devices) {
    for (const kernel of [...KERNELS, ...PAIR_KERNELS]) await kernel.compile(device);
  }
  markFreedMemory(true);
  setPieceBytes(request.pieceBytes ?? null);
  const folder =
    request.profile === 'pool' || PROFILES[request.profile].lends ? await mkdtemp(join(tmpdir(), 'uvec-stress-')) : '';
  try {
    return await new Run({ ...request, folder }, onProgress).complete();
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

class Run {
  readonly #checker: Checker;
  readonly #control: Control;
  readonly #vectors: Vector[];
  readonly #fixtures: FixtureOwner;
  readonly #races: RaceStarter;
  readonly #workers: WorkerGroup;
  /** What the main thread has under way beside the workers. */
  readonly #chores = new Set<Promise<void>>();
  readonly #samples: Sample[] = [];
  readonly #start = performance.now();
  #losses = 0;

  constructor(
    readonly plan: Plan,
    readonly onProgress: (progress: Progress) => void,
  ) {
    const ledger = Ledger.create(plan.threads);
    const journal = Journal.create(plan.threads, NAMES);
    this.#checker = new Checker(ledger, journal);
    this.#control = Control.create(plan.threads);
    const { vectors, blockLength } = PROFILES[plan.profile];
    this.#vectors = Array.from({ length: vectors }, (_, vector) => {
      const range = { vector, begin: 0, end: LENGTH };
      const stamp = ledger.begin(range, WHOLE);
      ledger.raiseFloors(range, stamp);
      ledger.end(stamp);
      return UVec.full('uint32', LENGTH * blockLength, stamp, { device: plan.devices[vector % plan.devices.length] });
    });
    this.#fixtures = new FixtureOwner(plan, journal);
    this.#races = new RaceStarter(plan, this.#checker, new Random(plan.seed, -1));
    const task = {
      plan,
      vectors: this.#vectors.map((vector) => vector.share()),
      fixtures: this.#fixtures.share(),
      races: this.#races.ticket(),
      ledger: ledger.buffer,
      journal: journal.buffer,
      control: this.#control.buffer,
    };
    this.#workers = new WorkerGroup(task, this.#checker, this.#control, (gift) => this.#chore(this.#receive(gift)));
  }

  async complete(): Promise<Report> {
    const { plan } = this;
    const { journal } = this.#checker;
    const control = this.#control;
    const published = Object.fromEntries(this.#vectors.entries());
    const server = PROFILES[plan.profile].lends
      ? await (await import('uvec/ipc')).publish(socketOf(plan), published)
      : undefined;
    this.#chore(this.#workers.work());
    if (plan.profile === 'mixed') {
      this.#chore(this.#holdRaces());
      this.#chore(this.#drainLog());
    }
    this.#chore(keepTight(plan, this.#fixtures.arena, journal, control));
    this.#chore(varyDelays(plan, control));
    this.#chore(
      loseDevice(plan, control).then((losses) => {
        this.#losses = losses;
      }),
    );
    await this.#supervise();
    const progress = this.#progress();
    await this.#windDown();
    await server?.close({ force: journal.failed, timeoutMs: GRACE_MS }).catch((error) => {
      journal.report('hang', `a loan has outlived its borrower: ${error}`);
      return server.close({ force: true });
    });

    const copies = { count: 0, bytes: 0 };
    let leaks: Record<string, Leak> | null = null;
    try {
      for (const device of plan.devices.filter(isEmulated)) reset(device);
      const vectors = [...this.#vectors, ...this.#races.tracks];
      for (const { count, bytes } of vectors.flatMap((vector) => Object.values(vector.transfers()))) {
        copies.count += count;
        copies.bytes += bytes;
      }
      await auditContents(plan, this.#vectors, this.#checker);
      if (!journal.failed) await this.#fixtures.auditor.drain();
      this.#races.unpin();
      this.#fixtures.dispose();
      for (const vector of vectors) vector.dispose();
      if (!journal.failed) leaks = await auditMemory(plan.devices, this.#checker);
    } catch (error) {
      journal.report('unexpected-error', describe(error));
    }

    const counts = Object.entries(control.byOperation(OPERATIONS.map(({ name }) => name)));
    const stride = Math.ceil(this.#samples.length / KEPT_SAMPLES);
    return {
      profile: plan.profile,
      seed: plan.seed,
      threads: plan.threads,
      devices: plan.devices,
      seconds: progress.seconds,
      operations: control.operations,
      byOperation: Object.fromEntries(counts.filter((_, number) => belongsTo(plan.profile, OPERATIONS[number]))),
      outcomes: control.outcomes(),
      copies,
      raceRounds: this.#races.rounds,
      kills: this.#workers.kills,
      byDeath: server ? { SIGKILL: control.killedBorrowers } : this.#workers.deaths,
      faults: control.faults,
      losses: this.#losses,
      waitMs: control.waits(),
      residentMemory: this.#samples.filter((_, index) => index % stride === 0),
      leaks,
      violations: journal.violations(),
    };
  }

  #progress(): Progress {
    const seconds = Math.round(performance.now() - this.#start) / 1000;
    return { seconds, operations: this.#control.operations, kills: this.#workers.kills };
  }

  async #supervise(): Promise<void> {
    const { plan } = this;
    const { ledger, journal } = this.#checker;
    const random = new Random(plan.seed, -2);
    let ordered = 0;
    let reachedAt: number | undefined;
    while (!journal.failed && ledger.now() < LAST_STAMP) {
      await delay(TICK_MS);
      const progress = this.#progress();
      const { seconds, operations, kills } = progress;
      if (seconds >= this.#samples.length + 1) {
        const sample = { ...progress, bytes: process.memoryUsage.rss() };
        this.#samples.push(sample);
        this.onProgress(sample);
      }
      if (seconds >= plan.seconds && operations >= plan.operations && kills >= plan.kills)
        reachedAt ??= performance.now();
      this.#workers.checkProgress();
      if (reachedAt === undefined) {
        if (ordered + 1 <= seconds * plan.killsPerSecond && this.#workers.killOne(random)) ordered++;
      } else if (this.#workers.haveProgressedSince(reachedAt)) {
        break; // and no sooner, or stopping the others would set a starved request free
      }
    }
    this.#control.stop();
  }

  async #windDown(): Promise<void> {
    const { journal } = this.#checker;
    const settled = async (ms: number, giveUp: () => boolean): Promise<boolean> => {
      const deadline = performance.now() + ms;
      while (this.#chores.size > 0 && performance.now() < deadline && !giveUp()) await delay(TICK_MS);
      return this.#chores.size === 0;
    };
    const failed = (): boolean => {
      if (!journal.failed) this.#workers.checkProgress();
      return journal.failed;
    };
    if (await settled(60_000, failed)) return;
    if (!journal.failed) journal.report('hang', 'an operation of the main thread has not ended');
    if (await settled(GRACE_MS, () => false)) return;
    this.#workers.terminateAll();
    await settled(GRACE_MS, () => false);
  }

  #chore(work: Promise<void>): void {
    const chore = work
      .catch((error) => this.#checker.journal.report('unexpected-error', `the main thread: ${describe(error)}`))
      .finally(() => this.#chores.delete(chore));
    this.#chores.add(chore);
  }

  /** Races take turns with spells of a memory limit, in which the main thread could not count on finding room. */
  async #holdRaces(): Promise<void> {
    while (!this.#control.stopped) {
      await this.#races.runRound();
      if (this.#races.rounds % RACES_PER_SQUEEZE === 0)
        await squeeze(this.plan, this.#fixtures.arena, this.#checker.journal);
    }
  }

  async #drainLog(): Promise<void> {
    while (!this.#control.stopped) {
      await delay(DRAIN_MS);
      await this.#fixtures.auditor.drain();
    }
  }

  async #receive({ gift, value }: Gift): Promise<void> {
    const vector = UVec.attach(gift);
    try {
      const values = await despiteFaults(this.plan, () => vector.toTypedArrayAsync());
      if (vector.isOwner && values.every((each) => each === value)) return;
      this.#checker.journal.report(
        'wrong-result',
        `expected to own a vector of ${value}s, and got ${values.join(' ')}`,
      );
    } finally {
      vector.dispose();
    }
  }
}
