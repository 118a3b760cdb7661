// Runs some benchmarks beside some peers. It knows none of either, and a failure stops only what failed.
import { availableParallelism, cpus } from 'node:os';
import { devices } from 'uvec';
import { type Benchmark, isSelected, type Pace, type Row, type Setting, type Target } from './benchmark.js';
import { collectGarbage } from './garbage.js';
import { absentRivals, meets, scoreOf } from './judge.js';
import { measure } from './measure.js';
import { Absent, type Peer } from './peers/peer.js';
import type { Figure, Report, Result } from './report.js';
import { geometricMean } from './statistics.js';

const TINY_PACE: Pace = { warmUps: 0, skipped: 0, kept: 1, rounds: 1 };

export interface Plan extends Setting {
  benchmarks: Benchmark[];
  /** They may still be starting: the first benchmark that needs them waits. */
  peers: (Peer | Promise<Peer>)[];
  /** Instead of each row's own number. */
  rounds?: number;
  onProgress?(line: string): void;
}

/** With `'cpu'` as the device, the benchmarks that need another are skipped. */
export async function runBenchmarks(plan: Plan): Promise<Report> {
  const report: Report = { machine: describeMachine(plan), peers: [], results: [], notes: [], errors: [] };
  const run = new Run(plan, report);
  // The host's benchmarks go first, which gives the peers time to start.
  for (const benchmark of plan.benchmarks) if (benchmark.needs === 'host') await run.benchmark(benchmark);
  const others = plan.benchmarks.filter(({ needs }) => needs !== 'host');
  if (plan.device !== 'cpu') for (const benchmark of others) await run.benchmark(benchmark);
  else if (others.length > 0) run.note(`Skipped for want of a GPU: ${others.map(({ id }) => id).join(', ')}.`);
  await run.closePeers();

  const position = ({ id }: Result): number => plan.benchmarks.findIndex((each) => each.id === id.split('/')[0]);
  report.results.sort((a, b) => position(a) - position(b));
  return report;
}

function describeMachine({ device }: Setting): Report['machine'] {
  const name = (): string => devices().find(({ id }) => id === device)?.name ?? 'emulated';
  return {
    device: device === 'cpu' ? undefined : `${device} (${name()})`,
    cpu: cpus()[0]?.model ?? process.arch,
    cores: availableParallelism(),
    node: process.version,
  };
}

class Run {
  readonly #plan: Plan;
  readonly #report: Report;
  readonly #starting: Promise<PromiseSettledResult<Peer>[]>;
  #peers: Peer[] | undefined;

  constructor(plan: Plan, report: Report) {
    this.#plan = plan;
    this.#report = report;
    this.#starting = Promise.allSettled(plan.peers);
  }

  note(text: string): void {
    if (!this.#report.notes.includes(text)) this.#report.notes.push(text);
  }

  async benchmark(benchmark: Benchmark): Promise<void> {
    const peers = benchmark.needs === 'host' ? [] : await this.#awaitPeers();
    const started = performance.now();
    if (!this.#plan.tiny) collectGarbage();
    try {
      for await (const row of benchmark.rows(this.#plan, peers)) {
        if (isSelected(row.title, this.#plan)) await this.#row(benchmark, row);
      }
      this.#addMeans(benchmark);
    } catch (error) {
      if (error instanceof Absent) this.note(error.message);
      else this.#fail(benchmark.id, error);
    }
    this.#progress(benchmark.id, started);
  }

  async closePeers(): Promise<void> {
    for (const outcome of await this.#starting) if (outcome.status === 'fulfilled') outcome.value.close?.();
  }

  async #awaitPeers(): Promise<Peer[]> {
    if (this.#peers) return this.#peers;
    const started = performance.now();
    this.#peers = [];
    for (const outcome of await this.#starting) {
      if (outcome.status === 'fulfilled') this.#peers.push(outcome.value);
      else if (outcome.reason instanceof Absent) this.note(outcome.reason.message);
      else this.#fail('starting a peer', outcome.reason);
    }
    this.#report.peers = this.#peers.map(({ name, version }) => (version ? `${name} ${version}` : name));
    this.#progress('(waiting for the peers)', started);
    return this.#peers;
  }

  async #row(benchmark: Benchmark, row: Row): Promise<void> {
    const { title, contenders, bytes, unit = 'µs' as const } = row;
    const id = row.part ? `${benchmark.id}/${row.part}` : benchmark.id;
    const pace = this.#plan.tiny ? TINY_PACE : row.pace;
    const rounds = this.#plan.rounds ?? pace.rounds;
    const figures = await measure(contenders, { ...pace, rounds }, (name, error) =>
      this.#fail(`${id}, ${name}`, error),
    );
    if (figures[0]?.name !== contenders[0].name) return;

    const score = row.target && scoreOf(row.target, figures);
    const target =
      score !== undefined && !meets(row.target as Target, score) ? (row.otherwise ?? row.target) : row.target;
    this.#add(benchmark, row, { id, title, unit, bytes, figures, target });
    for (const [name, further] of Object.entries(row.furtherTargets ?? {})) {
      if (further === undefined) continue;
      const rivals = figures.slice(1).filter((figure) => 'against' in further && further.against.includes(figure.name));
      const result = {
        id: `${id}${row.part ? '-' : '/'}${name}`,
        title,
        unit,
        bytes,
        figures: [figures[0], ...rivals],
        target: further,
      };
      this.#add(benchmark, row, result);
    }
  }

  #addMeans(benchmark: Benchmark): void {
    const own = this.#report.results.filter(({ id, target }) => target && id.startsWith(`${benchmark.id}/`));
    for (const [rival, bound] of Object.entries(benchmark.meanTargets ?? {})) {
      const pairs = own.map(({ figures }) => [
        figures[0],
        ...figures
          .filter(({ name }) => rival.split(' or ').includes(name))
          .sort((a, b) => a.median - b.median)
          .slice(0, 1),
      ]);
      const whole = pairs.filter(({ length }) => length === 2);
      if (whole.length < 2) continue;
      const figures = [whole[0][0].name, rival].map((name, side): Figure => {
        const mean = (of: (figure: Figure) => number): number => geometricMean(whole.map((pair) => of(pair[side])));
        const [lower, upper] = [0, 1].map((which) => mean(({ quartiles }) => quartiles[which]));
        return {
          name,
          median: mean(({ median }) => median),
          quartiles: [lower, upper],
          worst: mean(({ worst }) => worst),
        };
      });
      const [id, title] = [
        `${benchmark.id}/mean-${rival.toLowerCase().replaceAll(' ', '-')}`,
        `the geometric mean of ${whole.length} rows`,
      ];
      this.#add(benchmark, {}, { id, title, unit: 'µs', figures, target: { kind: 'speed', bound, against: [rival] } });
    }
  }

  #add(benchmark: Benchmark, row: Pick<Row, 'unjudged'>, result: Result): void {
    const { figures, target } = result;
    this.#report.results.push(result);
    if (target === undefined) return;
    const score = scoreOf(target, figures);
    const excuse = this.#excuse(benchmark, row, absentRivals(target, figures));
    if (excuse) this.note(`Not judged: ${excuse}.`);
    if (score !== undefined) result.score = Number(score.toPrecision(4));
    if (excuse || score === undefined) result.verdict = 'not judged';
    else result.verdict = meets(target, score) ? 'met' : 'MISSED';
  }

  #excuse({ needs }: Benchmark, row: Pick<Row, 'unjudged'>, absent: string[]): string | undefined {
    if (this.#plan.tiny) return 'the sizes are tiny, whatever the titles say';
    if (needs !== 'host' && !this.#plan.device.startsWith('cuda')) return 'what ran on the emulator';
    return absent.length > 0 ? `targets that lack a figure for ${absent.join(' and ')}` : row.unjudged;
  }

  #fail(where: string, error: unknown): void {
    this.#report.errors.push(`${where}: ${error instanceof Error ? error.message : error}`);
    this.#plan.onProgress?.(`${where}: ${error instanceof Error ? error.stack : error}`);
  }

  #progress(what: string, started: number): void {
    this.#plan.onProgress?.(`${((performance.now() - started) / 1000).toFixed(1).padStart(5)} s  ${what}`);
  }
}
