// Feeds the parts of one mapChunks call to a pool whose queue may be too short for all of them.
import { isTurnDue, runAsync, Wait, yieldToEventLoop } from '../wait/steps.js';
import type { Unpacked } from './packing.js';
import type { Run } from './run.js';

type Outcome = PromiseSettledResult<Unpacked>;

export class Parts {
  readonly #send: (input: unknown) => [Run, Promise<Unpacked>];
  readonly #queueIsBounded: boolean;
  #underWay = 0;
  #refusedForGood = false;
  #cancellation: { reason: unknown } | undefined;
  #waiting: (() => void)[] = [];

  constructor(send: (input: unknown) => [Run, Promise<Unpacked>], queueIsBounded: boolean) {
    this.#send = send;
    this.#queueIsBounded = queueIsBounded;
  }

  /** Offers at most `atOnce` parts at a time, and settles when all have. */
  async runAll(inputs: readonly unknown[], atOnce: number): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    const left = inputs.entries();
    const lane = async (): Promise<void> => {
      for (const [index, input] of left) outcomes[index] = await this.#runOne(input);
    };
    const lanes = [lane()];
    while (lanes.length < Math.min(inputs.length, atOnce)) {
      // Each part searches `args` for vectors, which may take long.
      if (isTurnDue()) await runAsync(() => yieldToEventLoop(Wait.ASYNC));
      lanes.push(lane());
    }
    await Promise.all(lanes);
    return outcomes;
  }

  /** The pool may have more room now. */
  offerAgain(): void {
    for (const wake of this.#waiting.splice(0)) wake();
  }

  /** The parts that the pool has not taken yet fail with this reason. */
  cancel(reason: unknown): void {
    this.#cancellation ??= { reason };
    this.offerAgain();
  }

  /**
   * A part that the pool refuses is offered again for as long as others of this call are under way, since each will make
   * room. Once none is, the pool is full of other work, and the refusal stands.
   */
  async #runOne(input: unknown): Promise<Outcome> {
    for (;;) {
      if (this.#cancellation) return { status: 'rejected', reason: this.#cancellation.reason };
      this.#underWay++;
      const [run, result] = this.#send(input);
      const [outcome] = await Promise.allSettled([result]);
      this.#underWay--;
      const refused = run.progress === 'queued' && this.#queueIsBounded;
      this.#refusedForGood ||= refused && this.#underWay === 0;
      if (!refused || this.#refusedForGood) {
        this.offerAgain();
        return outcome;
      }
      await new Promise<void>((wake) => this.#waiting.push(wake));
    }
  }
}
