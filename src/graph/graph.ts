// Graphs: calls that are recorded once and replayed as a whole.
import { isAsyncFunction, isGeneratorFunction } from 'node:util/types';
import { type Device, deviceName, deviceNumber, startDevice } from '../device/devices.js';
import { checkFunction, checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { native } from '../native/calls.js';
import { checkNotRecording, type RecordedCall, recorder } from '../run/recording.js';
import { type AsyncWaitOptions, asyncCalls, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { Program } from './program.js';
import { replay } from './replay.js';

export interface RunOptions {
  /** How often the calls are made. 1 by default. */
  times?: number;
}

const RUN_OPTIONS = optionNames('times');

const abandoned = new FinalizationRegistry<number>((number) => native.graphs.remove(number));

/** It belongs to its thread, and keeps its vectors alive. */
export class Graph implements Disposable {
  readonly device: Device;
  #program: Program | undefined;
  #isLoaded = false;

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
    run(this.#replay(options, true));
  }

  runAsync(options?: RunOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#replay(options, false));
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

  *#replay(options: (RunOptions & AsyncWaitOptions) | undefined, blocking: boolean): Steps<void> {
    const program = this.#alive();
    const times = checkInteger(checkOptions(options, RUN_OPTIONS).times ?? 1, 'times', 0);
    const wait = Wait.fromChecked(options, blocking);
    wait.stream?.checkDevice(this.device);
    checkNotRecording();
    if (!this.#isLoaded) {
      yield* startDevice(program.device, wait);
      for (const call of program.calls) if (call.load) yield* call.load(wait);
      this.#isLoaded = true;
    }
    yield* replay(program, program.calls.length > 0 ? times : 0, wait, () => this.#alive());
  }
}

/** Calls `fn` once. Its launches, `fill`s, copies between vectors and operations are noted instead of made. */
export function record(device: Device, fn: () => void): Graph {
  const number = deviceNumber(device);
  const refusal = 'the function returns a promise, and what it did after an await would not be recorded.';
  checkFunction(fn, 'the function to record');
  if (isAsyncFunction(fn)) fail('ARGUMENT', refusal);
  if (isGeneratorFunction(fn)) fail('ARGUMENT', 'a generator function makes no calls until it is iterated.');
  if (recorder.calls) fail('ARGUMENT', 'record() cannot be called inside record().');
  const calls: RecordedCall[] = [];
  Object.assign(recorder, { calls, device: number });
  asyncCalls.beforeWait = checkNotRecording;
  try {
    if ((fn() as unknown) instanceof Promise) fail('ARGUMENT', refusal);
    return new Graph(new Program(number, calls));
  } catch (error) {
    for (const call of calls) call.dispose?.();
    throw error;
  } finally {
    recorder.calls = recorder.scratch = asyncCalls.beforeWait = undefined;
  }
}
