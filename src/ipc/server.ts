// A publisher's server, as its own thread sees it. The work is done in server-thread.ts.
import { Worker } from 'node:worker_threads';
import { checkBoolean, checkEntries, show } from '../errors/checks.js';
import { fail, inContext, UVecError } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { PACKAGE_ROOT } from '../native/addon.js';
import { native, newWatchKey } from '../native/calls.js';
import { moveIfNeeded } from '../run/operation.js';
import { aliasingWithin } from '../tensor/aliasing.js';
import { asStrided, type ReadonlyTensor } from '../tensor/tensor.js';
import { asRegion } from '../vector/region.js';
import type { ReadonlyUVec } from '../vector/uvec.js';
import { type AsyncWaitOptions, pause, runAsync, type Steps, Wait } from '../wait/steps.js';
import type { LoanInfo, Published } from './lending.js';
import { checkName, checkPath, MOST_NAMES, MOST_REPLY_BYTES } from './protocol.js';
import type { Command, Report } from './server-thread.js';

export type Publishable = ReadonlyUVec | ReadonlyTensor;

export interface CloseOptions extends AsyncWaitOptions {
  /** Cut running loans off, and poison what they were writing. */
  force?: boolean;
}

/** More than a listing takes beside its name and type. */
const LISTING_BYTES = 256;

function toPublished(value: unknown, name: string): Published {
  const strided = asStrided(value);
  if (!strided)
    return {
      region: asRegion(value) ?? fail('ARGUMENT', `${show(name)} must be a UVec or a Tensor, not ${show(value)}.`),
    };
  const { shape, strides, offset, begin, end, count } = strided.geometry;
  return {
    region: strided.region.slice(begin, end),
    tensor: { shape, strides, offset: count === 0 ? 0 : offset - begin },
    hasGaps: count > 0 && (count !== end - begin || aliasingWithin(strided.geometry) !== 'apart'),
  };
}

function startThread(server: number): Worker {
  if (process.permission?.has('worker') === false)
    fail('DRIVER', "a server needs a thread, which Node's permission model refuses. Start Node with --allow-worker.");
  // The program's flags may name loaders, or an --input-type that a file cannot have.
  return new Worker(`${PACKAGE_ROOT}dist/lib/ipc-server.js`, { workerData: server, execArgv: [] });
}

function threadFailure(cause: Error): UVecError {
  const detail = `the server's thread has failed: ${cause.message}`;
  return /E[MN]FILE|too many open files/i.test(cause.message)
    ? new UVecError('ERR_UVEC_LIMIT', `${detail}. Raise \`ulimit -n\`.`, { cause })
    : new UVecError('ERR_UVEC_DISCONNECTED', detail, { cause });
}

export class Server implements AsyncDisposable {
  readonly path: string;
  readonly #number = native.ipc.newServerNumber();
  readonly #worker: Worker;
  readonly #exited: Promise<void>;
  /** In the order of the commands. */
  readonly #answers: ((error?: unknown) => void)[] = [];
  /** What keeps each vector alive, by the key of its publication in the addon. */
  readonly #anchors = new Map<number, SharedArrayBuffer>();
  /** The size of each name's listing. */
  readonly #names = new Map<string, number>();
  #listedBytes = 0;
  /** Why it takes no more commands. */
  #refusal: UVecError | undefined;

  private constructor(path: string) {
    this.path = path;
    this.#worker = startThread(this.#number);
    this.#worker.on('message', (report: Report) => {
      if (typeof report === 'number') this.#endPublication(report);
      else this.#answers.shift()?.(UVecError.from(report.error));
    });
    this.#worker.on('error', (cause) => {
      this.#refusal = threadFailure(cause);
      if (this.#answers.length === 0) process.emitWarning(this.#refusal);
    });
    this.#exited = new Promise((resolve) => this.#worker.once('exit', () => resolve(this.#afterExit())));
  }

  /** @internal */
  static *start(path: unknown, values: unknown, wait: Wait): Steps<Server> {
    if (asStrided(values)) fail('ARGUMENT', 'a tensor must be published under a name, as in { matrix }.');
    const all = checkEntries(values, 'what is to be published', '{ matrix }');
    const published = all.map(([name, value]) => [checkName(name), toPublished(value, name)] as const);
    const server = new Server(checkPath(path));
    try {
      for (const [name, each] of published) yield* server.#add(name, each, wait);
      yield server.#command({ type: 'listen', path: server.path });
      return server;
    } catch (error) {
      yield server.close({ force: true });
      throw error;
    }
  }

  /** Publishes one more value, or replaces the value of a name that is in use. */
  add(name: string, value: Publishable, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#add(checkName(name), toPublished(value, name), Wait.from(wait, false)));
  }

  /** Loans that are running or waiting go on. */
  async remove(name: string): Promise<void> {
    if (this.#refusal) throw this.#refusal;
    if (!this.#names.has(name)) fail('ARGUMENT', `nothing is published as ${show(name)}.`);
    this.#unlist(name);
    await this.#command({ type: 'remove', name });
  }

  /** Returns the loans that are running. It never waits. */
  loans(): LoanInfo[] {
    return native.ipc.loanNotes(this.#number).map((note) => JSON.parse(note));
  }

  /** Removes the socket, refuses new loans, and waits for the running ones. If the wait is given up, the rest holds. */
  close(options?: CloseOptions): Promise<void> {
    return runAsync(() => this.#close(options));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  *#add(name: string, { region, ...rest }: Published, wait: Wait): Steps<void> {
    const [key, storage, { layout, begin, end, writable }] = [newWatchKey(), region.live(), region];
    const bytes = Buffer.byteLength(JSON.stringify([name, layout.dtype])) + LISTING_BYTES;
    const checkAccepted = (): void => {
      if (this.#refusal) throw this.#refusal;
      const old = this.#names.get(name);
      if ((!old && this.#names.size >= MOST_NAMES) || this.#listedBytes - (old ?? 0) + bytes > MOST_REPLY_BYTES)
        fail('LIMIT', `a server has at most ${MOST_NAMES} names, whose listing takes at most 8 MiB. Start another.`);
    };
    try {
      checkAccepted();
      native.ipc.beginPublication(key, storage.id);
      this.#anchors.set(key, storage.shareAnchor());
      yield* moveIfNeeded(storage, wait);
      checkAccepted();
      this.#unlist(name);
      this.#names.set(name, bytes);
      this.#listedBytes += bytes;
      yield this.#command({
        type: 'add',
        name,
        key,
        vector: { id: storage.id, dtype: layout.dtype, begin, end, writable },
        ...rest,
      });
    } catch (error) {
      this.#endPublication(key);
      throw inContext(error, `publishing ${show(name)}`);
    }
  }

  #unlist(name: string): void {
    this.#listedBytes -= this.#names.get(name) ?? 0;
    this.#names.delete(name);
  }

  #endPublication(key: number): void {
    native.ipc.close(key);
    this.#anchors.delete(key);
  }

  *#close(options: CloseOptions | undefined): Steps<void> {
    const force = checkBoolean(checkOptions(options, optionNames('force')).force ?? false, 'force');
    const wait = Wait.fromChecked(options, false);
    this.#refusal ??= new UVecError('ERR_UVEC_DISCONNECTED', 'the server has been closed.');
    this.#answers.push(() => {});
    this.#worker.postMessage({ type: 'close', force } satisfies Command);
    const subscribe = (wake: () => void): (() => void) => {
      this.#exited.then(wake);
      return () => {};
    };
    if (yield* pause(wait, force ? Infinity : wait.remainingMs(), subscribe)) return;
    const { length } = this.loans();
    if (length > 0)
      fail(
        'TIMEOUT',
        `${length} loans were still running after ${wait.timeoutMs} ms. Wait again, or give { force: true }.`,
      );
    yield this.#exited;
  }

  #command(command: Command): Promise<void> {
    this.#worker.postMessage(command);
    return new Promise((resolve, reject) => this.#answers.push((error) => (error ? reject(error) : resolve())));
  }

  #afterExit(): void {
    this.#refusal ??= new UVecError('ERR_UVEC_DISCONNECTED', "the server's thread has ended.");
    for (const answer of this.#answers.splice(0)) answer(this.#refusal);
    for (const key of this.#anchors.keys()) this.#endPublication(key);
  }
}
