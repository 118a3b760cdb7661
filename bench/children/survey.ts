// Runs the survey's cases with uvec, or with plain piscina if that is its argument. survey/sides.ts has the requests.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Piscina } from 'piscina';
import { type Device, memoryStats, record, type ScalarType, synchronize, synchronizeAsync, trim, UVec } from 'uvec';
import { answerRequests } from '../peers/request.js';
import { GiB } from '../sizes.js';
import { median } from '../statistics.js';
import { type Case, type Digest, needsNewProcess } from '../survey/case.js';
import { digestOf, free, storageOf, viewOf } from '../survey/data.js';
import type { Given, Job } from '../survey/job.js';
import { PLAIN_POOL_WORKS } from '../survey/pool-works.js';
import { WORKS } from '../survey/works.js';
import { since } from '../trial.js';

/** A run that takes this long is a sample by itself. As in python/survey.py. */
const LONG_MICROSECONDS = 20_000;
/** The other sides need the device's memory too. */
const MOST_CACHED = 8 * GiB;

const works = process.argv[2] === 'piscina' ? PLAIN_POOL_WORKS : WORKS;

/** One case, set up. */
class Running {
  readonly #storage: Record<string, UVec<ScalarType>> = {};
  readonly #cleanUps: (() => unknown)[] = [() => free(this.#storage)];
  #folder: string | undefined;
  #given!: Given;
  #job: Job = {};
  /** Does the work through the case's interface and waits for it, and then gives `use` what the work returned. */
  #once!: (use: (returned: unknown) => void) => void | Promise<void>;

  constructor(readonly task: Case) {}

  async prepare(): Promise<void> {
    const { task } = this;
    const { device, inputs, args = {} } = task;
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null)) as Given;
    for (const [position, [name, input]] of Object.entries(inputs).entries()) {
      this.#storage[name] = storageOf(input, position, device, needsNewProcess(task));
      given[name] = viewOf(this.#storage[name], input);
    }
    this.#given = { ...given, device, pathOf: (name) => this.#pathOf(name) };
    synchronize(device);
    // Defining a kernel is part of its first use.
    if (task.via !== 'first') await this.#open();
    if (!needsNewProcess(task)) await this.#once(free);
  }

  async sample(microseconds: number): Promise<number> {
    if (needsNewProcess(this.task)) return this.task.via === 'first' ? this.#first() : this.#early();
    const times: number[] = [];
    const started = performance.now();
    do {
      const before = performance.now();
      const pending = this.#once(free);
      if (pending) await pending;
      times.push(since(before));
    } while (since(started) < microseconds || (times.length < 2 && times[0] < LONG_MICROSECONDS));
    // The first runs pay for the change of process on the GPU, and for cores that were idle.
    return median(times.slice(times.length >> 1)) / this.task.calls;
  }

  /** `out` is cleared, so that what an earlier run left there cannot pass the check. */
  async digest(): Promise<Digest> {
    const { device, via } = this.task;
    this.#storage.out?.fill(0, { device });
    let returned: unknown;
    await this.#once((value) => {
      returned = value;
    });
    assert(this.#storage.out?.validOn().includes(device) ?? true, `the work has not run on ${device}`);
    const result = (await this.#job.result?.(returned as never)) ?? this.#given.out ?? returned;
    const digest = digestOf(result, needsNewProcess(this.task) ? 'cpu' : device); // the host compiles nothing
    if (via !== 'recorded') free([returned, result]);
    return digest;
  }

  async close(): Promise<void> {
    const { device } = this.task;
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
    synchronize(device);
    if (memoryStats(device).reservedBytes > MOST_CACHED) trim(device);
  }

  async #open(): Promise<void> {
    const { work, device, via, calls } = this.task;
    this.#job = await works[work](this.#given);
    const { run, runAsync, isComplete, close } = this.#job as Required<Job>;
    if (close) this.#cleanUps.push(close);
    // On the host, only an async call may return before its work has ended.
    const waits = (device !== 'cpu' || via === 'async') && !isComplete;
    if (via === 'async') {
      this.#once = async (use) => {
        const returned = await runAsync();
        if (waits) await synchronizeAsync(device);
        use(returned);
      };
    } else if (via === 'recorded') {
      const results: unknown[] = [];
      const graph = record(device, () => {
        while (results.length < calls) results.push(run());
      });
      this.#cleanUps.push(
        () => free(results),
        () => graph.dispose(),
      );
      this.#once = (use) => {
        graph.run();
        synchronize(device);
        if (use !== free) use(results.at(-1)); // the results must last as long as the graph
      };
    } else {
      this.#once = (use) => {
        const returned = run();
        if (waits) synchronize(device);
        use(returned);
      };
    }
  }

  async #first(): Promise<number> {
    const started = performance.now();
    await this.#open();
    this.#once(free);
    return since(started);
  }

  /** Launches are only queued, as in a loop of them. Any other call is waited for. */
  #early(): number {
    const { calls, device, args } = this.task;
    const call = args?.queued ? (this.#job.run as () => void) : () => this.#once(free);
    this.#once(free);
    const started = performance.now();
    for (let count = 0; count < calls; count++) call();
    synchronize(device);
    return since(started) / calls;
  }

  #pathOf(name: string): string {
    if (this.#folder === undefined) {
      const folder = mkdtempSync(join(tmpdir(), 'uvec-survey-'));
      this.#cleanUps.push(() => rmSync(folder, { recursive: true }));
      this.#folder = folder;
    }
    return join(this.#folder, name);
  }
}

let running: Running | undefined;

async function release(): Promise<void> {
  const closing = running;
  running = undefined;
  await closing?.close();
}

const sample = ({ microseconds }: { microseconds: number }) => running?.sample(microseconds);

await answerRequests({
  start({ device }: { device: Device }) {
    if (works === WORKS) UVec.uninitialized('uint8', 1, { device }).dispose();
    return { version: Piscina.version };
  },
  async prepare({ task }: { task: Case }) {
    await release();
    running = new Running(task);
    await running.prepare();
    return true;
  },
  warmUp: sample,
  sample,
  async finish() {
    const digest = await running?.digest();
    await release();
    return digest;
  },
  release,
});
