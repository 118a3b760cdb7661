// Draws operations from the table, runs them in either form, and judges how they end.
import { failNext } from 'uvec/emulator';
import type { Control, Outcome } from './control.js';
import { codeOf, describe, isInjected, isOverLimit } from './errors.js';
import { ABORTED, type Lane, type Operation, type Surroundings } from './lane.js';
import { belongsTo, OPERATIONS } from './operations/index.js';
import { isEmulated } from './plan.js';
import { PROFILES, type ProfileName } from './profiles.js';

/** The numbers of the operations, each as often as `weightOf` says. */
function deck(profile: ProfileName, weightOf: (operation: Operation) => number): Uint8Array {
  const weights = OPERATIONS.map((each) => (belongsTo(profile, each) ? weightOf(each) : 0));
  const cards = new Uint8Array(weights.reduce((sum, weight) => sum + weight));
  let at = 0;
  for (const [number, weight] of weights.entries()) {
    cards.fill(number, at, at + weight);
    at += weight;
  }
  return cards;
}

const PAGING_FAULTS = ['reserve', 'alloc', 'map', 'unmap'] as const;

export class Runner {
  readonly #blockingDeck: Uint8Array;
  readonly #asyncDeck: Uint8Array;

  constructor(
    readonly around: Surroundings,
    readonly control: Control,
  ) {
    const { profile } = around.plan;
    const onlyWrites = !PROFILES[profile].turn(around.thread).async;
    this.#blockingDeck = deck(profile, ({ weight, asyncOnly, writes }) =>
      asyncOnly || (onlyWrites && !writes) ? 0 : weight,
    );
    // Async operations are fewer, so the cheap ones must not crowd out the rest.
    this.#asyncDeck = deck(profile, ({ weight, blockingOnly }) => (blockingOnly ? 0 : Math.min(weight, 200)));
  }

  runBlocking(lane: Lane): void {
    const number = this.#draw(lane, true);
    const start = performance.now();
    let outcome: Outcome = 'done';
    try {
      const steps = OPERATIONS[number].run(lane);
      for (let step = steps.next(); !step.done; ) step = steps.next(step.value as never);
    } catch (error) {
      outcome = this.#judge(lane, OPERATIONS[number], error);
    }
    this.#finish(lane, number, outcome, start);
  }

  async runAsync(lane: Lane): Promise<void> {
    const number = this.#draw(lane, false);
    const start = performance.now();
    let outcome: Outcome = 'done';
    try {
      const steps = OPERATIONS[number].run(lane);
      for (let step = steps.next(); !step.done; ) {
        step = await Promise.resolve(step.value).then(
          (value) => steps.next(value as never),
          (error) => steps.throw(error),
        );
      }
    } catch (error) {
      outcome = this.#judge(lane, OPERATIONS[number], error);
    }
    this.#finish(lane, number, outcome, start);
  }

  #draw(lane: Lane, blocking: boolean): number {
    const { plan, random, thread } = this.around;
    const number = random.pick(blocking ? this.#blockingDeck : this.#asyncDeck);
    const { fault } = OPERATIONS[number];
    lane.begin(number, blocking);
    if (fault && isEmulated(lane.gpu) && random.chance(plan.faults)) {
      failNext(lane.gpu, plan.pieceBytes && random.oneIn(2) ? random.pick(PAGING_FAULTS) : fault);
      this.control.countFault(thread);
    }
    return number;
  }

  #finish(lane: Lane, number: number, outcome: Outcome, start: number): void {
    lane.end();
    this.control.count(this.around.thread, number, outcome, (lane.grantedAt || performance.now()) - start);
  }

  #judge(lane: Lane, { name, allows }: Operation, error: unknown): Outcome {
    const { checker, plan } = this.around;
    const code = codeOf(error);
    if (code === 'ERR_UVEC_POISONED') {
      checker.checkPoisoned(lane.targets);
      return 'poisoned';
    }
    if (code === 'ERR_UVEC_TIMEOUT' && lane.wait?.timeoutMs !== undefined) return 'timeout';
    if (error === ABORTED && lane.wait?.signal?.aborted) return 'aborted';
    if (isOverLimit(error)) return 'refused';
    if (isInjected(error, plan)) return 'fault';
    if (!allows?.[code])
      checker.journal.report('unexpected-error', `${name}: ${describe(error)}`, lane.targets[0]?.range);
    return allows?.[code] ?? 'refused';
  }
}
