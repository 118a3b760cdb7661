// Runs cases as rows of the harness, each side in a process of its own, until a deadline.
import { availableParallelism } from 'node:os';
import type { Row } from '../benchmark.js';
import { isOnPath } from '../peers/program.js';
import { closeAll, Server } from '../peers/server.js';
import type { Report } from '../report.js';
import { type Plan, runBenchmarks } from '../run.js';
import { type Case, needsNewProcess, titleOf } from './case.js';
import { Contest, type Entrant, type Turns } from './contest.js';
import { Draw } from './draw.js';
import type { Side } from './sides.js';

export interface Effort extends Turns {
  /** For the turns of all sides together. A case gets less when time is short. */
  budgetMs: number;
  /** How many each side starts, for a case that needs a new one for every sample. */
  processes: number;
}

const TINY: Effort = { warmUpMs: 0, turnMs: 0, budgetMs: 0, processes: 1 };
const MOST_ROUNDS = 40;
/** No case begins after the deadline, and whatever is still running so much later is ended. */
const GRACE_MS = 10_000;
const PATIENCE_MS = 30_000;
const UNCACHED = { CUDA_CACHE_DISABLE: '1', CUPY_CACHE_IN_MEMORY: '1' };

/** Its process is ended if a request is still open at `deadline`, a reading of `performance.now()`. */
export function serverOf(side: Side, deadline: number, variables = {}): Server {
  const patienceMs = (): number => Math.max(1, Math.min(PATIENCE_MS, deadline - performance.now()));
  return new Server({ ...side, variables: { ...side.variables, ...variables } }, patienceMs);
}

export class Pass {
  readonly #plan: Plan;
  readonly #effort: Effort;
  readonly #deadline: number;
  /** uvec first. */
  readonly #lasting: Entrant[];
  readonly #contests = new Map<Case, Contest>();
  readonly #found: Pick<Report, 'peers' | 'notes' | 'errors'> = { peers: [], notes: [], errors: [] };

  constructor(plan: Plan, sides: Side[], effort: Effort, deadline: number) {
    this.#plan = plan;
    this.#effort = plan.tiny ? TINY : effort;
    this.#deadline = deadline;
    this.#lasting = sides.map((side) => ({ side, servers: [serverOf(side, deadline + GRACE_MS)] }));
  }

  /** Drops the peers that are not installed or do not start, and gives the others. */
  async startPeers(): Promise<Side[]> {
    const peers = this.#lasting.splice(1);
    const greetings = peers.map(async ({ side, servers }): Promise<{ version?: string; absent?: string }> => {
      if (side.command === 'python3' && !isOnPath('python3')) return { absent: 'there is no python3.' };
      return servers[0].call('start', { device: this.#plan.device });
    });
    for (const [at, outcome] of (await Promise.allSettled(greetings)).entries()) {
      const { side, servers } = peers[at];
      if (outcome.status === 'rejected') this.#found.errors.push(`starting ${side.name}: ${outcome.reason.message}`);
      else if (outcome.value.absent) this.#found.notes.push(`Skipped ${side.name}: ${outcome.value.absent}`);
      else {
        this.#found.peers.push(`${side.name} ${outcome.value.version}`);
        this.#lasting.push(peers[at]);
        continue;
      }
      await closeAll(servers);
    }
    return this.#lasting.slice(1).map(({ side }) => side);
  }

  async run(cases: Case[]): Promise<Report> {
    // In a random order, every area loses its share if time runs out.
    const rows = () => this.#rows(new Draw(0, 0).shuffled(cases));
    const report = await runBenchmarks({ ...this.#plan, benchmarks: [{ id: 'survey', needs: 'host', rows }] });
    await closeAll(this.#lasting.flatMap(({ servers }) => servers));

    const { peers, notes, errors } = this.#found;
    const results = cases.flatMap((task) => {
      const [result, unlike] = [
        report.results.find(({ id }) => id === `survey/${task.id}`),
        this.#contests.get(task)?.unlike,
      ];
      if (unlike) notes.push(`Left out ${task.id}: ${unlike}.`);
      return result && !unlike ? { ...result, id: task.id } : [];
    });
    const alone = results.filter(({ figures }) => figures.length === 1).map(({ id }) => id);
    if (alone.length > 0) notes.push(`No peer could do these, so they are not checked: ${alone.join(', ')}.`);
    const left = cases.length - this.#contests.size;
    if (left > 0) notes.push(`Time ran out before ${left} of the ${cases.length} cases.`);
    return { ...report, peers, results, notes, errors: [...errors, ...report.errors] };
  }

  get #msLeft(): number {
    return this.#deadline - performance.now();
  }

  async *#rows(cases: Case[]): AsyncIterable<Row> {
    yield* this.#inNewProcesses(cases.filter(needsNewProcess));
    const others = cases.filter((task) => !needsNewProcess(task));
    for (const [at, task] of others.entries()) {
      if (this.#msLeft <= 0) return;
      // Setting up, warming up and checking take the rest of a case's share of the time.
      const budgetMs = Math.min(this.#effort.budgetMs, (0.4 * this.#msLeft) / (others.length - at));
      const entrants = this.#lasting.filter(({ side }) => side.takes(task));
      yield await this.#row(task, entrants, MOST_ROUNDS, budgetMs);
    }
  }

  /** Starting takes seconds and is not measured, so a batch of processes starts at once, and each waits for its turn. */
  async *#inNewProcesses(waiting: Case[]): AsyncIterable<Row> {
    while (waiting.length > 0 && this.#msLeft > 0) {
      const batch = new Map<Case, Entrant[]>();
      const all = (): Server[] => [...batch.values()].flat().flatMap(({ servers }) => servers);
      while (waiting.length > 0 && all().length < availableParallelism()) {
        const task = waiting.pop() as Case;
        batch.set(task, this.#newEntrants(task));
      }
      await Promise.allSettled(all().map((server) => server.call('start', { device: this.#plan.device })));
      for (const [task, entrants] of batch)
        if (this.#msLeft > 0) yield await this.#row(task, entrants, this.#effort.processes);
      await closeAll(all());
    }
  }

  #newEntrants(task: Case): Entrant[] {
    const start = (side: Side): Server =>
      serverOf(side, this.#deadline + GRACE_MS, task.via === 'first' ? UNCACHED : {});
    return this.#lasting
      .filter(({ side }) => side.takes(task))
      .map(({ side }) => ({ side, servers: Array.from({ length: this.#effort.processes }, () => start(side)) }));
  }

  async #row(task: Case, entrants: Entrant[], rounds: number, budgetMs?: number): Promise<Row> {
    const contest = new Contest(task, this.#effort);
    this.#contests.set(task, contest);
    const pace = { warmUps: 0, skipped: 0, kept: 1, rounds, budgetMs };
    return { part: task.id, title: titleOf(task), contenders: await contest.prepare(entrants), pace };
  }
}
