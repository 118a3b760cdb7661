// The caller's side: a Piscina whose tasks take and return vectors.
import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import { checkObject, isObject } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkRequiredOptions, optionNames } from '../errors/options.js';
import { now, startTimer } from '../native/clock.js';
import { holdLoop } from '../wait/steps.js';
import { abortError, followSignal } from './abort.js';
import { type ChunkInput, cut } from './chunks.js';
import { isMoved } from './messages.js';
import { disposeAll, type Unpacked } from './packing.js';
import { Parts } from './parts.js';
import { Run, type RunOptions } from './run.js';
import { isReplying, isWaiting, tryAbandon } from './stage.js';
import type { Task } from './task.js';
import { scanForVectors } from './vector-scan.js';

const CHUNKS_OPTIONS = optionNames('rows', 'parts', 'name', 'filename', 'args');

// biome-ignore lint/suspicious/noExplicitAny: without a module's type, a pool is as loosely typed as a Piscina
type Untyped = any;

/** Piscina awaits an export, so it may be a promise of its task. */
type Export<Module, Name> = Awaited<Module[Name & keyof Module]>;
type TaskName<Module> = {
  [N in keyof Module]: Export<Module, N> extends Task<never, unknown> ? N : never;
}[keyof Module];
type InputOf<Module, Name> = Export<Module, Name> extends Task<infer Input, unknown> ? Input : never;
type ResultOf<Module, Name> = Export<Module, Name> extends Task<never, infer Result> ? Awaited<Result> : never;
type ChunksOf<Input> = 0 extends 1 & Input
  ? object
  : Input extends { chunks: infer Chunks }
    ? Chunks
    : Unchunked<Input>;
/** A task may ignore its chunks, but must not need anything that `mapChunks` does not give. */
type Unchunked<Input> = ChunkInput<object, never> extends Input ? object : never;
type ArgsOf<Input> = Input extends { args?: infer Args } ? Args : unknown;

type PoolOptions = NonNullable<ConstructorParameters<typeof Piscina>[0]>;

export type MapChunksOptions<Args = unknown> = {
  /** How many rows each vector has. Their widths may differ. */
  rows: number;
  /** The pool's `maxThreads` by default. There are never more parts than rows. */
  parts?: number;
  signal?: RunOptions['signal'];
} & (undefined extends Args ? { args?: Args } : { args: Args });

/** A reply that is being sent arrives well within this. One that takes longer is stuck behind another task of its worker. */
const REPLY_PATIENCE_MS = 250;

/** Piscina lets an option that is undefined or null replace its default, and then starts no workers or finds no export. */
function withoutBlanks(options: PoolOptions): PoolOptions {
  if (!isObject(options as unknown)) return options;
  const isBlank = ([name, value]: [string, unknown]): boolean =>
    value === undefined || (value === null && name === 'name');
  return Object.fromEntries(Object.entries(options).filter((entry) => !isBlank(entry)));
}

/** Piscina clones it for each worker that it starts, and a vector's clone is an empty object. */
function checkWorkerData(options: PoolOptions): PoolOptions {
  if (scanForVectors({ value: options?.workerData }).shared.size === 0) return options;
  return fail(
    'ARGUMENT',
    "a vector, tensor or arena cannot be in workerData. Pass it in a task's input, or put the share() of a vector or " +
      'arena there, and attach that in the worker.',
  );
}

/** Resolves when all have settled or the time is up. */
async function settledWithin(ms: number, promises: readonly unknown[]): Promise<void> {
  const letGo = holdLoop();
  let stopTimer = (): void => {};
  const timeUp = new Promise<void>((resolve) => {
    stopTimer = startTimer(ms, resolve);
  });
  await Promise.race([Promise.allSettled(promises), timeUp]);
  stopTimer();
  letGo();
}

/** `Module` is the type of the worker's module, and `Default` the pool's `name` option, if it has one. */
export class UVecPool<
  Module = Record<string, Task<Untyped, Untyped>>,
  Default extends string = 'default',
> extends Piscina {
  readonly #minThreads: number = this.options.minThreads;
  readonly #runs = new Set<Run>();
  /** The calls of mapChunks that are under way, each with its end. */
  readonly #maps = new Map<Parts, Promise<unknown>>();
  /** How many calls of close() are waiting. Meanwhile only the parts of earlier calls are taken. */
  #closing = 0;
  /** How many calls of destroy() have given up on a reply that may yet arrive. */
  #droppingReplies = 0;

  constructor(options: PoolOptions = {}) {
    super(withoutBlanks(checkWorkerData(options)));
    this.on('workerDestroy', () => this.#replaceWorker());
    this.on('workerCreate', () => {
      for (const parts of this.#maps.keys()) parts.offerAgain();
    });
  }

  /** The vectors in `input` are shared with the task. The owners that it returns become this thread's. */
  override run<Name extends (TaskName<Module> & string) | Default = Default>(
    input: NoInfer<InputOf<Module, Name>>,
    options?: RunOptions & { name?: Name; filename?: null },
  ): Promise<ResultOf<Module, Name>>;
  /** A task of another module, whose types the pool does not know. */
  override run(input: unknown, options: RunOptions & { filename: string }): Promise<unknown>;
  override async run(input: unknown, options?: RunOptions): Promise<unknown> {
    this.#checkOpen();
    return (await this.#send(input, options === undefined ? {} : checkObject(options, 'the options'))[1]).value;
  }

  /**
   * Cuts each vector at the same row boundaries, runs a task on each part, and gives the results in order. It settles
   * when all parts have. If any failed, it frees the owners that the others returned, and throws the first one's error.
   */
  mapChunks<Name extends (TaskName<Module> & string) | Default = Default>(
    vectors: NoInfer<ChunksOf<InputOf<Module, Name>>>,
    options: NoInfer<MapChunksOptions<ArgsOf<InputOf<Module, Name>>>> & { name?: Name },
  ): Promise<ResultOf<Module, Name>[]>;
  /** A task of another module. */
  mapChunks(vectors: object, options: MapChunksOptions & { name?: string; filename: string }): Promise<unknown[]>;
  async mapChunks(vectors: unknown, options: MapChunksOptions & RunOptions): Promise<unknown[]> {
    const threads = Number.isFinite(this.maxThreads) ? Math.ceil(this.maxThreads) : availableParallelism();
    if (options?.transferList !== undefined || isMoved(options?.args))
      fail('ARGUMENT', 'every part of mapChunks gets args, so nothing can be moved. Leave transferList or move() out.');
    checkRequiredOptions(options, CHUNKS_OPTIONS);
    const { rows, parts: count = threads, name, filename, args, signal } = options;
    const inputs = cut(vectors as object, rows, count, args);
    this.#checkOpen();
    // An emitter does not remember its abort for the parts that are sent later.
    const relay = signal ? new AbortController() : undefined;
    const stopListening = relay && followSignal(signal, (reason) => relay.abort(reason));
    const { maxQueue, concurrentTasksPerWorker } = this.options;
    const parts = new Parts(
      (input) => this.#send(input, { name, filename, signal: relay?.signal }),
      maxQueue < Infinity,
    );
    const ended = parts.runAll(inputs, Math.max(Math.floor(maxQueue), threads * Math.floor(concurrentTasksPerWorker)));
    this.#maps.set(parts, ended);
    const outcomes = await ended;
    this.#maps.delete(parts);
    stopListening?.();
    const results = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (!failure) return results.map(({ value }) => value);
    disposeAll(results.flatMap(({ attached }) => attached));
    throw failure.reason;
  }

  /**
   * Without `force`, all parts of a `mapChunks` that has begun are run too. Piscina takes no task and starts no worker
   * once it is closing, so it is told only when they have ended, or when `closeTimeout` has passed.
   */
  override async close(options?: { force?: boolean }): Promise<void> {
    const isGraceful = options === undefined || (isObject(options) && !options.force);
    const pending = [...this.#maps.values(), ...[...this.#runs].map(({ ended }) => ended)];
    if (!isGraceful || pending.length === 0) {
      if (options?.force === true) this.#cancelParts('pool is closed');
      return super.close(options);
    }
    const { closeTimeout } = this.options;
    const start = now();
    this.#closing++;
    await settledWithin(closeTimeout, pending);
    this.#closing--;
    this.#cancelParts('pool is closed');
    // Piscina reads the timeout at once, and reports that it has passed.
    this.options.closeTimeout = Math.max(closeTimeout - (now() - start), 0);
    const closed = super.close(options);
    this.options.closeTimeout = closeTimeout;
    return closed;
  }

  /** A reply that is already on its way is let in first: piscina would take it for an error of the pool. */
  override async destroy(): Promise<void> {
    const replying = (): Run[] => [...this.#runs].filter(({ stage }) => !tryAbandon(stage) && isReplying(stage));
    this.#cancelParts('pool is destroyed');
    const awaited = replying();
    if (awaited.length === 0) return super.destroy();
    this.#closing++;
    await settledWithin(
      REPLY_PATIENCE_MS,
      awaited.map(({ ended }) => ended),
    );
    this.#closing--;
    const dropping = Number(replying().length > 0);
    this.#droppingReplies += dropping;
    await super.destroy();
    this.#droppingReplies -= dropping;
  }

  /** @internal */
  override emit(event: string | symbol, ...args: unknown[]): boolean {
    return event === 'error' && this.#droppingReplies > 0 ? false : super.emit(event, ...args);
  }

  #checkOpen(): void {
    if (this.#closing > 0) throw abortError('queue is being terminated');
  }

  #cancelParts(reason: string): void {
    for (const parts of this.#maps.keys()) parts.cancel(abortError(reason));
  }

  #send(input: unknown, options: RunOptions): [Run, Promise<Unpacked>] {
    const run = new Run(this, options);
    const result = run.send(input);
    if (run.ended) this.#runs.add(run);
    run.ended?.then(() => this.#runs.delete(run));
    return [run, result];
  }

  /**
   * After an abort or a crash piscina starts workers only up to `minThreads`, and the queued tasks may be left with none.
   * It emits 'workerDestroy' just before it does that, while it still counts the worker that is going.
   */
  #replaceWorker(): void {
    const { options } = this;
    if (this.threads.length <= options.minThreads || !this.#hasQueuedRun()) return;
    options.minThreads = this.threads.length;
    Promise.resolve().then(() => {
      options.minThreads = this.#minThreads;
    });
  }

  #hasQueuedRun(): boolean {
    for (const { progress, stage } of this.#runs) if (progress === 'queued' && isWaiting(stage)) return true;
    return false;
  }
}
