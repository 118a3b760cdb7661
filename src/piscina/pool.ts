// The caller's side: a Piscina whose tasks take and return vectors.
import { setMaxListeners } from 'node:events';
import { Piscina } from 'piscina';
import { checkObject, checkOptions, show } from '../errors/checks.js';
import { fail, UVecError } from '../errors/error.js';
import { AbortRelay } from './abort.js';
import { type ChunkInput, cut } from './chunks.js';
import { isReply, openMoved, type Request, withTransfers } from './messages.js';
import { disposeAll, Packer, type Unpacked, unpack } from './parcel.js';
import { isReplying, isWaiting, newStage, tryAbandon } from './stage.js';
import type { Task } from './task.js';
import { rebuild } from './thrown.js';

// biome-ignore lint/suspicious/noExplicitAny: without a module's type, a pool is as loosely typed as a Piscina
type Untyped = any;

type TaskName<Module> = { [N in keyof Module]: Module[N] extends Task<never, unknown> ? N : never }[keyof Module];
type InputOf<Module, Name> = Module[Name & keyof Module] extends Task<infer Input, unknown> ? Input : never;
type ResultOf<Module, Name> = Module[Name & keyof Module] extends Task<never, infer Result> ? Awaited<Result> : never;
type ChunksOf<Input> = 0 extends 1 & Input
  ? object
  : Input extends { chunks: infer Chunks }
    ? Chunks
    : Unchunked<Input>;
/** A task may ignore its chunks, but must not need anything that `mapChunks` does not give. */
type Unchunked<Input> = ChunkInput<object, never> extends Input ? object : never;
type ArgsOf<Input> = Input extends { args?: infer Args } ? Args : unknown;

/** Piscina's. */
export type RunOptions = NonNullable<Parameters<Piscina['run']>[1]>;

export type MapChunksOptions<Args = unknown> = {
  /** How many rows each vector has. Their widths may differ. */
  rows: number;
  /** The pool's `maxThreads` by default. There are never more parts than rows. */
  parts?: number;
  signal?: AbortSignal;
} & (undefined extends Args ? { args?: Args } : { args: Args });

/** What piscina itself says of a task that it has posted. */
const FROM_PISCINA = /^(Terminating worker thread|worker exited|No handler function)/;

/** `Module` is the type of the worker's module, and `Default` the pool's `name` option, if it has one. */
export class UVecPool<
  Module = Record<string, Task<Untyped, Untyped>>,
  Default extends string = 'default',
> extends Piscina {
  /** Each run's stage, and its reply. */
  readonly #inFlight = new Map<Uint8Array, Promise<unknown>>();

  /** The vectors in `input` are shared with the task. The owners that it returns become this thread's. */
  override run<Name extends (TaskName<Module> & string) | Default = Default>(
    input: NoInfer<InputOf<Module, Name>>,
    options?: RunOptions & { name?: Name; filename?: null },
  ): Promise<ResultOf<Module, Name>>;
  /** A task of another module, whose types the pool does not know. */
  override run(input: unknown, options: RunOptions & { filename: string }): Promise<unknown>;
  override async run(input: unknown, options?: RunOptions): Promise<unknown> {
    return (await this.#send(input, checkOptions(options))).value;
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
  async mapChunks(
    vectors: unknown,
    options: MapChunksOptions & Pick<RunOptions, 'name' | 'filename'>,
  ): Promise<unknown[]> {
    const {
      rows,
      parts = Math.ceil(this.maxThreads),
      name,
      filename,
      args,
      signal,
    } = checkObject(options, 'the options');
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      fail('ARGUMENT', `signal must be an AbortSignal, not ${show(signal)}.`);
    }
    const inputs = cut(vectors as object, rows, parts, args);
    // Each part listens to it, and Node warns of an eleventh listener.
    const relay = signal && AbortSignal.any([signal]);
    if (relay) setMaxListeners(0, relay);

    const outcomes = await this.#sendAll(inputs, { name, filename, signal: relay });
    const results = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (!failure) return results.map(({ value }) => value);
    disposeAll(results.flatMap(({ attached }) => attached));
    throw failure.reason;
  }

  /** A reply that is already on its way is let in first: piscina would take it for an error of the pool. */
  override async destroy(): Promise<void> {
    for (const stage of this.#inFlight.keys()) tryAbandon(stage);
    const replying = [...this.#inFlight].flatMap(([stage, reply]) => (isReplying(stage) ? [reply] : []));
    if (replying.length === 0) return super.destroy();
    await Promise.allSettled(replying);
    return this.destroy();
  }

  /** As many at a time as the pool's queue is sure to take. */
  async #sendAll(inputs: unknown[], options: RunOptions): Promise<PromiseSettledResult<Unpacked>[]> {
    const outcomes: PromiseSettledResult<Unpacked>[] = [];
    const left = inputs.entries();
    const lane = async (): Promise<void> => {
      for (const [index, input] of left) [outcomes[index]] = await Promise.allSettled([this.#send(input, options)]);
    };
    const room = Math.max(this.options.maxQueue, Math.floor(this.maxThreads), 1);
    await Promise.all(Array.from({ length: Math.min(inputs.length, room) }, lane));
    return outcomes;
  }

  async #send(input: unknown, options: RunOptions): Promise<Unpacked> {
    const { value, transfers } = openMoved(input);
    let posted = false;
    const request: Request = {
      input: new Packer(value).pack('share'),
      stage: newStage(),
      // The clone reads this last, so whatever goes wrong afterwards does so in a worker.
      get uvecRequest(): true {
        posted = true;
        return true;
      },
      [Piscina.queueOptionsSymbol]: (value as Record<symbol, unknown> | undefined)?.[Piscina.queueOptionsSymbol],
    };

    const abort = options.signal ? new AbortRelay(options.signal, request.stage) : undefined;
    let reply: unknown;
    try {
      const replied = super.run(withTransfers(request, transfers), { ...options, signal: abort?.signal });
      this.#inFlight.set(request.stage, replied);
      reply = await replied;
    } catch (error) {
      const { message = show(error), code } = (error ?? {}) as NodeJS.ErrnoException;
      if (!posted || !isWaiting(request.stage) || code || FROM_PISCINA.test(message)) throw error;
      throw this.#unwrapped(options, `failed before any task() began (${message})`, { cause: error });
    } finally {
      this.#inFlight.delete(request.stage);
      abort?.stop();
    }
    if (!isReply(reply)) throw this.#unwrapped(options, 'is not a task');
    try {
      if ('thrown' in reply) throw rebuild(reply.thrown);
      const result = unpack(reply.result);
      if (!abort?.late) return result;
      disposeAll(result.attached);
      throw abort.late;
    } catch (error) {
      throw abort?.late ?? error;
    }
  }

  #unwrapped({ name, filename }: RunOptions, what: string, options?: ErrorOptions): UVecError {
    const subject = `the export '${name ?? this.options.name}' of ${filename ?? this.options.filename}`;
    const remedy = "A UVecPool runs only functions that are wrapped in task(), from 'uvec/piscina'.";
    return new UVecError('ERR_UVEC_ARGUMENT', `${subject} ${what}. ${remedy}`, options);
  }
}
