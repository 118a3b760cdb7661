// A worker's borrowing process: it starts one, kills it at a random moment, and starts the next.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Peer } from 'uvec/ipc';
import type { Answer, Errand } from './borrower.js';
import type { Checker } from './checker.js';
import type { Control } from './control.js';
import { type Plan, socketOf } from './plan.js';
import type { Random } from './random.js';

export class BorrowingProcess {
  readonly #waiting = new Map<number, (answer?: Answer) => void>();
  #child: ChildProcess | undefined;
  /** Resolves when the server has seen its end. */
  #ended: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #peer: Peer | undefined;
  #lastId = 0;

  constructor(
    readonly around: { plan: Plan; thread: number; random: Random; checker: Checker },
    readonly control: Control,
  ) {}

  /** Between operations: sees to it that one is running. */
  async revive(): Promise<void> {
    const { plan, thread, random, checker } = this.around;
    if (this.#child && !this.#child.killed) return;
    await this.#ended;
    checker.ledger.bury(thread);
    this.#peer ??= await (await import('uvec/ipc')).connect(socketOf(plan));
    const child = fork(new URL('./borrower.js', import.meta.url), [socketOf(plan), ...plan.devices], {
      serialization: 'advanced',
      execArgv: [],
    });
    this.#child = child;
    this.#ended = this.#awaitEnd(child);
    child.on('message', (answer: Answer) => this.#waiting.get(answer.id)?.(answer));
    await Promise.race([once(child, 'message'), this.#ended]);
    if (plan.killsPerSecond === 0) return;
    this.#timer = setTimeout(
      () => {
        checker.ledger.doom(thread);
        child.kill('SIGKILL');
        this.control.countKilledBorrower(thread);
      },
      random.below(1 + (2000 * plan.threads) / plan.killsPerSecond),
    );
  }

  /** Undefined if the process was killed before it answered. The server then grants it nothing more. */
  async ask(errand: Omit<Errand, 'id'>): Promise<Answer | undefined> {
    const id = ++this.#lastId;
    if (!this.#child?.connected) return this.#ended.then(() => undefined);
    const answer = await new Promise<Answer | undefined>((resolve) => {
      this.#waiting.set(id, resolve);
      this.#child?.send({ id, ...errand }, () => {});
    });
    this.#waiting.delete(id);
    return answer;
  }

  /** When it has no errand left. */
  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    this.#child?.kill('SIGKILL');
    await this.#ended;
    await this.#peer?.close();
  }

  async #awaitEnd(child: ChildProcess): Promise<void> {
    const [code, signal] = await once(child, 'exit');
    if (!child.killed)
      this.around.checker.journal.report('unexpected-error', `a borrower ended with ${signal ?? code}`);
    // In each of its turns the server reads from every socket: first what was left in that one, and then its end.
    for (let turn = 0; turn < 3; turn++) await this.#peer?.list();
    for (const resolve of this.#waiting.values()) resolve();
  }
}
