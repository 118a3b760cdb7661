import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { Checker, type StaleKind } from '../../stress/checker.js';
import { Journal, type ViolationKind } from '../../stress/journal.js';
import { Ledger, OPEN, SPOILED, WHOLE } from '../../stress/ledger.js';
import { LogAuditor, REFUSED, rowsOf } from '../../stress/log.js';
import type { Plan, Range } from '../../stress/plan.js';
import type { Report } from '../../stress/report.js';
import type { Outcome } from '../support/child.js';
import { gpus } from '../support/devices.js';
import { isLinux } from '../support/system.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const RUN_MS = 120_000;

function uvec(args: string, nodeFlags: string[] = []): Promise<Outcome> {
  const all = [...nodeFlags, MAIN, ...args.split(' ').filter(Boolean)];
  return new Promise((resolve) => {
    execFile(process.execPath, all, { timeout: RUN_MS, killSignal: 'SIGKILL' }, (error, stdout, stderr) => {
      resolve({ status: error?.signal ?? error?.code ?? 0, stdout, stderr });
    });
  });
}

describe('uvec stress', { timeout: RUN_MS }, () => {
  const setUps = ['--devices=emu:0,emu:1 --faults=0.05', ...gpus.map((gpu) => `--devices=${gpu}`)];
  test.each(setUps)('a short run is clean with %s', async (flags) => {
    const { status, stdout, stderr } = await uvec(
      `stress ${flags} --threads=4 --seconds=2 --operations=50000 --kills=6 --kill=4 --seed=7 --json`,
    );
    expect(stdout, stderr).not.toBe('');
    const report: Report = JSON.parse(stdout);
    expect(report).toMatchObject({ seed: 7, threads: 4, violations: [] });
    expect(status).toBe(0);
    expect(report.seconds).toBeGreaterThanOrEqual(2);
    expect(report.operations).toBeGreaterThanOrEqual(50_000);
    expect(report.kills).toBeGreaterThanOrEqual(6);
    expect(report.copies.count).toBeGreaterThan(0);
    expect(report.faults > 0).toBe(flags.includes('--faults'));
    expect(report.waitMs.p99).toBeGreaterThanOrEqual(report.waitMs.p50);
    expect(report.residentMemory[0].bytes).toBeGreaterThan(0);
    for (const device of ['cpu', ...report.devices])
      expect(report.leaks?.[device]).toEqual({ usedBytes: 0, mirrors: 0 });
  });

  const profiles = ['large', 'writers', 'losses', 'pool', ...(isLinux ? ['borrowers'] : [])];
  const runs = profiles.flatMap((profile) =>
    ['emu:0,emu:1', ...gpus.map((gpu) => `emu:0,${gpu}`)].map((devices) => [profile, devices]),
  );
  test.each(runs)('the profile %s is clean on %s', async (profile, devices) => {
    const { status, stdout, stderr } = await uvec(
      `stress --profile=${profile} --devices=${devices} --threads=4 --seconds=2 --operations=600 --seed=7 --json`,
    );
    expect(stdout, stderr).not.toBe('');
    const report: Report = JSON.parse(stdout);
    expect(report).toMatchObject({ profile, violations: [] });
    expect(report.outcomes.done).toBeGreaterThan(report.operations / 4);
    expect(report.losses > 0).toBe(profile === 'losses');
    expect(status).toBe(0);
  });

  test('a violation ends the run with 1, and names the seed and the range', async () => {
    const library = new URL('../../dist/lib/index.js', import.meta.url);
    const sabotage = `import { UVec } from '${library}'; UVec.prototype.get = () => 0;`;
    const { status, stdout } = await uvec('stress --devices=emu:0 --threads=1 --operations=5000 --kill=0 --seed=9', [
      `--import=data:text/javascript,${encodeURIComponent(sabotage)}`,
    ]);
    expect(status).toBe(1);
    expect(stdout).toMatch(/^seed +9$/m);
    expect(stdout).toMatch(/^corrupt-read in vector \d+ /m);
  });

  test.each(['--help', 'stress --help'])('%s prints the usage', async (args) => {
    expect(await uvec(args)).toMatchObject({ status: 0, stdout: expect.stringContaining('Usage: uvec') });
  });

  test.each([
    ['', 'Usage'],
    ['strain', 'no command'],
    ['stress --speed=1', '--speed'],
    ['stress --threads=0', '--threads'],
    ['stress --profile=toString', '--profile'],
    ['stress --seed=1.5', '--seed'],
    ['stress --seconds=', '--seconds'],
    ['stress --faults=2', '--faults'],
    ['stress --kills=1 --kill=0', '--kills'],
    ['stress --devices=cpu', '--devices'],
    ['stress --devices=emu:0,tpu', 'ERR_UVEC_DEVICE'],
  ])("'%s' exits with 2", async (args, reason) => {
    expect(await uvec(args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(reason) });
  });
});

describe('the checker', () => {
  const RANGE: Range = { vector: 1, begin: 4, end: 6 };

  /** A ledger in which the range has been written once. */
  class Scene {
    readonly ledger = Ledger.create(2);
    readonly journal = Journal.create(2, ['fill']);
    readonly checker = new Checker(this.ledger, this.journal);
    readonly first = this.write();

    write(range = RANGE): number {
      const stamp = this.ledger.begin(range, WHOLE);
      this.ledger.raiseFloors(range, stamp);
      this.ledger.end(stamp);
      return stamp;
    }

    read(left: number, right = left, stale: StaleKind = 'stale-read', ceiling = this.ledger.now()): void {
      this.checker.checkRead(RANGE, [left, right], this.checker.floors(RANGE), ceiling, stale);
    }

    after(_stamp: number): this {
      return this;
    }

    meetPoison(): void {
      this.checker.checkPoisoned([{ range: RANGE, floors: this.checker.floors(RANGE) }]);
    }
  }

  function kindsAfter(play: (scene: Scene) => void): ViolationKind[] {
    const scene = new Scene();
    play(scene);
    return scene.journal.violations().map(({ kind }) => kind);
  }

  test.each<[ViolationKind, string, (scene: Scene) => void]>([
    ['stale-read', 'an overwritten value', (s) => s.after(s.write()).read(s.first)],
    ['lost-write', 'the same under a write', (s) => s.after(s.write()).read(s.first, s.first, 'lost-write')],
    ['late-read', 'a later write', (s) => s.read(s.write(), undefined, 'stale-read', s.first)],
    ['torn-read', 'an unfinished write', (s) => s.read(s.ledger.begin(RANGE, OPEN))],
    ['torn-read', 'half of a fill', (s) => s.read(s.ledger.begin(RANGE, WHOLE), s.first)],
    ['torn-read', 'a change under a read lease', (s) => s.checker.checkKept(RANGE, [1, 2], [1, 1], false)],
    ['corrupt-read', 'a value that nobody wrote', (s) => s.read(99)],
    ['corrupt-read', "another vector's value", (s) => s.read(s.write({ ...RANGE, vector: 2 }))],
    ['corrupt-read', "another range's value", (s) => s.read(s.write({ ...RANGE, end: 5 }))],
    [
      'overlapping-writers',
      'a write under a lease',
      (s) => s.after(s.write()).checker.checkAlone(RANGE, s.first, true),
    ],
    ['missed-poison', 'a half-written range', (s) => s.read(s.ledger.begin(RANGE, SPOILED), s.first)],
    ['false-poison', 'poison without cause', (s) => s.meetPoison()],
    [
      'false-poison',
      'poison that outlasts an overwrite',
      (s) => {
        s.ledger.expectPoison(RANGE);
        s.after(s.write()).meetPoison();
      },
    ],
    ['double-copy', 'more copied than was stale', (s) => s.checker.checkCopies('cpu', 8, 12)],
    ['hang', 'a thread that stands still', (s) => s.checker.checkProgress(0, 31, 30)],
    ['no-progress', 'one that others overtake', (s) => s.checker.checkOvertaken(0, 10, 5000)],
    ['leak', 'a mirror that is left', (s) => s.checker.checkFreed('cpu', { usedBytes: 64, mirrors: 1 })],
  ])('reports %s for %s', (kind, _, play) => {
    expect(kindsAfter(play)).toEqual([kind]);
  });

  test('lets writes that overlap in time land in either order', () => {
    const kinds = kindsAfter((s) => {
      const slow = s.ledger.begin(RANGE, WHOLE);
      const quick = s.write();
      s.ledger.end(slow);
      s.read(slow);
      s.read(quick);
    });
    expect(kinds).toEqual([]);
  });

  test("lets a dead thread's fill have happened or not, and its lease have poisoned", () => {
    const kinds = kindsAfter((s) => {
      s.read(s.ledger.begin(RANGE, WHOLE));
      s.read(s.first);
      s.ledger.risk(1, 0, RANGE);
      s.ledger.doom(1);
      s.meetPoison();
      s.ledger.bury(1);
      s.meetPoison();
    });
    expect(kinds).toEqual([]);
  });

  test('gives the last operations on the range', () => {
    const { journal } = new Scene();
    journal.note(1, 0, false, RANGE, 5);
    journal.note(1, 0, true, { ...RANGE, vector: 2 }, 6);
    journal.report('stale-read', '', RANGE);
    expect(journal.violations()[0].history).toEqual([{ ...RANGE, thread: 1, operation: 'fill (async)', clock: 5 }]);
  });
});

describe("the log's auditor", () => {
  type Play = (auditor: LogAuditor, ticket: number) => unknown;

  async function kindsAfter(play: Play): Promise<ViolationKind[]> {
    const journal = Journal.create(1, []);
    const auditor = new LogAuditor({ faults: 0, profile: 'mixed' } as Plan, journal);
    await play(auditor, auditor.receipts.issue());
    await auditor.drain();
    auditor.log.dispose();
    return journal.violations().map(({ kind }) => kind);
  }

  test.each<[string, Play]>([
    ['lost', ({ receipts }, ticket) => receipts.enter(ticket, 0)],
    ['misplaced', ({ log, receipts }, ticket) => receipts.enter(ticket, log.append(rowsOf(ticket)) + 1)],
    ['partial', ({ log }, ticket) => log.append(rowsOf(ticket).slice(0, -1))],
    ['unfilled', ({ log }) => log.resize(2)],
    ['doubled', ({ log }, ticket) => log.append([...rowsOf(ticket), ...rowsOf(ticket)])],
    [
      'refused, yet made',
      ({ log, receipts }, ticket) => {
        log.append(rowsOf(ticket));
        receipts.enter(ticket, REFUSED);
      },
    ],
  ])('reports an append that is %s', async (_, play) => {
    expect(await kindsAfter(play)).toEqual(['broken-append']);
  });

  test("lets a dead thread's append have happened or not, and a receipt come late", async () => {
    const kinds = await kindsAfter(async (auditor, ticket) => {
      const { log, receipts } = auditor;
      receipts.issue();
      log.append(rowsOf(receipts.issue()));
      const index = log.append(rowsOf(ticket));
      await auditor.drain();
      receipts.enter(ticket, index);
    });
    expect(kinds).toEqual([]);
  });
});
