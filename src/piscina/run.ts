// One task on its way through piscina, from the caller's side.
import { dirname, sep } from 'node:path';
import { Piscina } from 'piscina';
import { show } from '../errors/checks.js';
import { UVecError } from '../errors/error.js';
import { load } from '../native/addon.js';
import { AbortRelay } from './abort.js';
import { isReply, openMoved, type Request, withTransfers } from './messages.js';
import { disposeAll, Packer, type Unpacked, unpack } from './packing.js';
import { isWaiting, newStage } from './stage.js';
import { rebuild } from './thrown.js';

/** The options of piscina's own `run`. */
export type RunOptions = NonNullable<Parameters<Piscina['run']>[1]>;

/** Piscina's errors have no codes, and their wording may change. So they are known by where they were made. */
function isFromPiscina(error: unknown): boolean {
  const folder = dirname(dirname(load.resolve('piscina')));
  const origin = /^\s+at .*/m.exec(String((error as Error | undefined)?.stack))?.[0];
  return origin?.includes(folder + sep) ?? false;
}

export class Run {
  readonly stage: Uint8Array = newStage();
  /** How far piscina has come with the task. One that a full or closed pool refuses stays `'queued'`. */
  progress: 'new' | 'queued' | 'being cloned' | 'posted' = 'new';
  /** Settles, always without an error, when piscina has done with the task. */
  ended: Promise<unknown> | undefined;
  readonly #pool: Piscina;
  readonly #options: RunOptions;

  constructor(pool: Piscina, options: RunOptions) {
    this.#pool = pool;
    this.#options = options;
  }

  async send(input: unknown): Promise<Unpacked> {
    const options = this.#options;
    const message = this.#messageFor(input);
    const abort = options.signal ? new AbortRelay(options.signal, this.stage) : undefined;
    let reply: unknown;
    try {
      this.progress = 'queued';
      const replied: Promise<unknown> = Piscina.prototype.run.call(this.#pool, message, {
        ...options,
        signal: abort?.signal,
      });
      this.ended = replied.catch(() => {});
      reply = await replied;
    } catch (error) {
      throw this.#explain(error);
    } finally {
      abort?.stop();
    }
    if (!isReply(reply)) throw this.#notWrapped('is not a task');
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

  #messageFor(input: unknown): unknown {
    const { value, transfers } = openMoved(input);
    const packed = new Packer(value).pack('share');
    const advance = (progress: Run['progress']): void => {
      this.progress = progress;
    };
    // The clone reads the properties in this order, so whatever goes wrong after the last does so in a worker.
    const request: Request = {
      get input() {
        advance('being cloned');
        return packed;
      },
      stage: this.stage,
      get uvecRequest(): true {
        advance('posted');
        return true;
      },
      [Piscina.queueOptionsSymbol]: (value as Record<symbol, unknown> | undefined)?.[Piscina.queueOptionsSymbol],
    };
    return withTransfers(request, transfers);
  }

  /** An error from a worker in which no task() began is most likely that of a function which lacks it. */
  #explain(error: unknown): unknown {
    const { message = show(error), code } = (error ?? {}) as NodeJS.ErrnoException;
    if (this.progress !== 'posted' || !isWaiting(this.stage) || code || isFromPiscina(error)) return error;
    return this.#notWrapped(`failed before any task() began (${message})`, { cause: error });
  }

  #notWrapped(what: string, options?: ErrorOptions): UVecError {
    const [own, defaults] = [this.#options, this.#pool.options];
    const subject = `the export '${own.name ?? defaults.name}' of ${own.filename ?? defaults.filename}`;
    const remedy = "A UVecPool runs only functions that are wrapped in task(), from 'uvec/piscina'.";
    return new UVecError('ERR_UVEC_ARGUMENT', `${subject} ${what}. ${remedy}`, options);
  }
}
