// What the library knows of a `Stream`. An operation carries it in its Wait, and selects it around each of its steps.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';

export const streamStates = new WeakMap<object, StreamState>();

export class StreamState {
  readonly number: number;
  readonly device: number;
  /** The names of its device. */
  readonly names: readonly string[];
  #disposed = false;
  /** The `Stream` itself, and each lease under which other libraries queue work on it. */
  #holders = 1;

  constructor(number: number, device: number, names: readonly string[]) {
    this.number = number;
    this.device = device;
    this.names = names;
  }

  static from(stream: unknown, device: unknown): StreamState | undefined {
    if (stream === undefined || stream === null) return undefined;
    const state =
      streamStates.get(stream) ?? fail('ARGUMENT', `stream must be a Stream of this thread, not ${show(stream)}.`);
    state.checkAlive();
    if (device !== undefined) state.checkDevice(device);
    return state;
  }

  get disposed(): boolean {
    return this.#disposed;
  }

  checkAlive(): void {
    if (this.#disposed) fail('DISPOSED', 'the stream has been disposed.');
  }

  checkDevice(name: unknown): void {
    if (!this.names.includes(name as string))
      fail('ARGUMENT', `the stream is on ${this.names[0]}, not on ${show(name)}.`);
  }

  /** Has the native calls that `fn` makes queue their work on this stream. */
  use<R>(fn: () => R): R {
    native.streams.select(this.number);
    try {
      return fn();
    } finally {
      native.streams.select(0);
    }
  }

  hold(): void {
    this.#holders++;
  }

  letGo(): void {
    if (--this.#holders === 0) native.streams.remove(this.number);
  }

  dispose(): void {
    if (this.#disposed) return;
    this.#disposed = true;
    this.letGo();
  }
}

export function onStream<R>(stream: StreamState | undefined, fn: () => R): R {
  return stream ? stream.use(fn) : fn();
}
