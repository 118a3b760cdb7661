// Graphs: calls that are recorded once and replayed as a whole.
import { isAsyncFunction, isGeneratorFunction } from 'node:util/types';
import { type Device, deviceName, deviceNumber } from '../device/devices.js';
import { checkFunction, checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { checkNotRecording, recorder } from '../run/recording.js';
import {
  type AsyncWaitOptions,
  asyncCalls,
  FINISHED,
  run,
  runAsync,
  type Steps,
  Wait,
  type WaitOptions,
} from '../wait/steps.js';
import { GraphBuilder } from './builder.js';
import { Program } from './program.js';
import { replay } from './replay.js';

export interface RunOptions {
  /** How often the calls are made. 1 by default. */
  times?: number;
}

const RUN_OPTIONS = optionNames('times');

const abandoned = new FinalizationRegistry<number>((number) => native.commands.forgetGraph(number));

/** It belongs to its thread, and keeps its vectors alive. */
export class Graph implements Disposable {
  readonly device: Device;
  #program: Program | undefined;

  /** @internal */
  constructor(program: Program) {
    if (!(program instanceof Program)) fail('ARGUMENT', 'make a graph with record().');
    this.device = deviceName(program.device);
    this.#program = program;
    abandoned.register(this, program.number);
  }

  get disposed(): boolean {
    return this.#program === undefined;
  }

  /** Gives what making the recorded calls would give. On a GPU it returns when the work is queued. */
  run(options?: RunOptions & WaitOptions): void {
    run(this.#replay(Wait.from(options, true, RUN_OPTIONS), options));
  }

  runAsync(options?: RunOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#replay(Wait.from(options, false, RUN_OPTIONS), options));
  }

  /** Replays that have been queued still run. */
  dispose(): void {
    this.#program?.dispose();
    this.#program = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #alive(): Program {
    return this.#program ?? fail('DISPOSED', 'the graph has been disposed.');
  }

  #replay(wait: Wait, options: RunOptions | undefined): Steps<void> {
    const program = this.#alive();
    const times = checkInteger(options?.times ?? 1, 'times', 0);
    wait.stream?.checkDevice(this.device);
    if (times === 1 && program.replayPrepared(wait)) return FINISHED;
    return times === 0 ? program.load(wait) : replay(() => this.#alive(), times, wait.on(program.device));
  }
}

/** Calls `fn` once. Its launches, `fill`s, copies between vectors and operations are noted instead of made. */
export function record(device: Device, fn: () => void): Graph {
  const number = deviceNumber(device);
  const refusal = 'the function returns a promise, and what it did after an await would not be recorded.';
  checkFunction(fn, 'the function to record');
  if (isAsyncFunction(fn)) fail('ARGUMENT', refusal);
  if (isGeneratorFunction(fn)) fail('ARGUMENT', 'a generator function makes no calls until it is iterated.');
  if (recorder.current) fail('ARGUMENT', 'record() cannot be called inside record().');
  const recording = new GraphBuilder(number);
  recorder.current = recording;
  asyncCalls.beforeWait = checkNotRecording;
  try {
    if ((fn() as unknown) instanceof Promise) fail('ARGUMENT', refusal);
  } finally {
    recorder.current = asyncCalls.beforeWait = undefined;
  }
  return new Graph(new Program(recording));
}
