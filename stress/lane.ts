// What an operation works with. A lane runs one operation at a time, in its blocking form or its async one.
import { type AsyncWaitOptions, type Device, UVec } from 'uvec';
import type { Fault } from 'uvec/emulator';
import type { BorrowingProcess } from './borrowing-process.js';
import type { Checker, StaleKind } from './checker.js';
import type { Outcome } from './control.js';
import type { Fixtures } from './fixtures.js';
import { WHOLE } from './ledger.js';
import { LENGTH, type Plan, type Range, TARGETS, type Vector } from './plan.js';
import { PROFILES, type ProfileName } from './profiles.js';
import type { Random } from './random.js';

/** One body for both forms: it yields each call's result, and gets it back once that has settled. */
export type Steps = Generator<unknown, void, never>;

export interface Operation {
  readonly name: string;
  /** The default one, unless it is given. */
  readonly profiles?: readonly ProfileName[];
  /** How often it is drawn, against the others. */
  readonly weight: number;
  /** The driver call to fail ahead of it, under `--faults`. */
  readonly fault?: Fault;
  readonly blockingOnly?: boolean;
  readonly asyncOnly?: boolean;
  /** A worker that makes no async calls runs only these. */
  readonly writes?: boolean;
  /** Errors that are no violation here, besides poison, faults, and the timeouts and aborts that it asked for. */
  readonly allows?: Readonly<Record<string, Outcome>>;
  run(lane: Lane): Steps;
}

export interface Window {
  readonly range: Range;
  readonly view: Vector;
}

export interface Target extends Window {
  /** From before the operation began. */
  readonly floors: number[];
}

/** What the lanes of one thread share. */
export interface Surroundings {
  readonly plan: Plan;
  readonly thread: number;
  readonly random: Random;
  readonly checker: Checker;
  readonly vectors: readonly Vector[];
  readonly fixtures: Fixtures;
  /** Views that last as long as the thread, since the lock-free path belongs to an object. */
  readonly windows: Window[];
  /** In a profile that lends. */
  borrower?: BorrowingProcess;
}

const KEPT_WINDOWS = 48;
const LONGEST_RANGE = 12;

/** The reason of every abort. */
export const ABORTED = new Error('aborted by the stress harness');

export class Lane {
  readonly random: Random;
  readonly checker: Checker;
  readonly plan: Plan;
  readonly thread: number;
  readonly fixtures: Fixtures;
  blocking = true;
  /** For the operation in hand: a GPU, a device that may also be the host, and how to wait. */
  gpu: Device = 'cpu';
  device: Device = 'cpu';
  wait: AsyncWaitOptions | undefined;
  targets: Target[] = [];
  /** When it was first granted a lease, or 0. */
  grantedAt = 0;

  readonly #around: Surroundings;
  readonly #number: number;
  #operation = 0;
  #risky = false;
  #last: Window | undefined;
  #scratch: Vector | undefined;

  constructor(around: Surroundings, number: number) {
    this.#around = around;
    this.#number = number;
    this.random = around.random;
    this.checker = around.checker;
    this.plan = around.plan;
    this.thread = around.thread;
    this.fixtures = around.fixtures;
  }

  get borrower(): BorrowingProcess | undefined {
    return this.#around.borrower;
  }

  begin(operation: number, blocking: boolean): void {
    const { random } = this;
    this.#operation = operation;
    this.blocking = blocking;
    this.gpu = random.pick(this.plan.devices);
    this.device = random.oneIn(3) ? 'cpu' : this.gpu;
    this.wait = random.oneIn(blocking ? 16 : 3) ? this.#impatience() : undefined;
    this.targets = [];
    this.grantedAt = 0;
  }

  /** Once the operation holds no lease. */
  end(): void {
    if (!this.#risky) return;
    for (let index = 0; index < TARGETS; index++) this.#risk(index, undefined);
    this.#risky = false;
  }

  /** The name of a call in this lane's form. Typed as the blocking one, since its result is only yielded. */
  form<Name extends string>(name: Name): Name {
    return this.blocking ? name : (`${name}Async` as Name);
  }

  on(device: Device | undefined): AsyncWaitOptions & { device?: Device } {
    return { ...this.wait, device };
  }

  granted(): void {
    this.grantedAt ||= performance.now();
  }

  /** A range of a shared vector. A second target lies in another vector than the first. */
  target(): Target {
    const { random } = this;
    let window: Window;
    do {
      window = random.oneIn(16) ? this.#newWindow() : this.#keptWindow();
    } while (window.range.vector === this.targets[0]?.range.vector);
    return this.#aim(window);
  }

  /** As `target`, for a lease that the thread's death would poison. */
  riskyTarget(): Target {
    const target = this.target();
    this.#risky = true;
    this.#risk(this.targets.length - 1, target.range);
    return target;
  }

  /** The view that this lane used last. */
  sameTarget(): Target {
    return this.#aim(this.#last ?? this.#keptWindow());
  }

  wholeTarget(): Target {
    const vector = this.random.below(this.#around.vectors.length);
    return this.#aim({ range: { vector, begin: 0, end: LENGTH }, view: this.#around.vectors[vector] });
  }

  /** One element, and its index in `view`, which is the whole vector. */
  elementTarget(): Target {
    const [vector, begin] = [this.random.below(this.#around.vectors.length), this.random.below(LENGTH)];
    const range = { vector, begin, end: begin + 1 };
    const last = this.#last;
    const target = this.#aim({ range, view: this.#around.vectors[vector] });
    this.#last = last;
    return target;
  }

  /** A view of this lane's own vector, as long as the target. */
  scratch({ view }: Target): Vector {
    this.#scratch ??= UVec.zeros('uint32', LENGTH);
    return this.#scratch.view(0, view.length);
  }

  /** Records a write that `call` makes entirely or not at all. */
  *write({ range }: Target, call: (stamp: number) => unknown): Steps {
    const { ledger } = this.checker;
    const stamp = ledger.begin(range, WHOLE);
    try {
      yield call(stamp);
      ledger.raiseFloors(range, stamp);
    } finally {
      ledger.end(stamp);
    }
  }

  /** Checks what a call has just read from the target. */
  check({ range, floors }: Target, values: ArrayLike<number>): void {
    this.checker.checkRead(range, values, floors, this.checker.ledger.now(), 'stale-read');
  }

  /** Checks what work that was queued by `ceiling` has read from the target into `scratch`. */
  *checkScratch({ range, floors }: Target, scratch: Vector, ceiling: number, stale: StaleKind): Steps {
    const values: Uint32Array = yield scratch[this.form('toTypedArray')]();
    this.checker.checkRead(range, values, floors, ceiling, stale);
  }

  expect(holds: boolean, what: string): void {
    if (!holds) this.checker.journal.report('wrong-result', `expected ${what}`, this.targets[0]?.range);
  }

  #aim(window: Window): Target {
    const { range, view } = window;
    const { checker } = this;
    const target = { range, view, floors: checker.floors(range) };
    checker.journal.note(this.#around.thread, this.#operation, this.blocking, range, checker.ledger.now());
    this.targets.push(target);
    this.#last = window;
    return target;
  }

  #risk(index: number, range: Range | undefined): void {
    this.checker.ledger.risk(this.#around.thread, this.#number * TARGETS + index, range);
  }

  #keptWindow(): Window {
    const { windows } = this.#around;
    const index = this.random.below(KEPT_WINDOWS);
    if (index < windows.length) return windows[index];
    return windows[windows.push(this.#newWindow()) - 1];
  }

  #newWindow(): Window {
    const { random } = this;
    const vector = random.below(this.#around.vectors.length);
    const { blockLength } = PROFILES[this.plan.profile];
    if (blockLength > 1) {
      const length = random.oneIn(2) ? LENGTH : 1 + random.below(LENGTH);
      const begin = random.below(LENGTH - length + 1);
      const view = this.#around.vectors[vector].view(begin * blockLength, (begin + length) * blockLength);
      return { range: { vector, begin, end: begin + length }, view };
    }
    const view = this.#cut(this.#around.vectors[vector]);
    return { range: { vector, begin: view.begin, end: view.begin + view.length }, view };
  }

  #cut(whole: Vector): Vector {
    const { random } = this;
    const length = 1 + random.below(LONGEST_RANGE);
    const begin = random.below(LENGTH - length + 1);
    switch (random.below(32)) {
      case 0:
        return random.pick(whole.splitAt(1 + random.below(LENGTH - 1)));
      case 1:
        return random.pick(whole.split(length));
      case 2:
        return random.pick(whole.chunks(LONGEST_RANGE + length));
      case 3:
        return random.pick(whole.chunksExact(LONGEST_RANGE + length).chunks);
      case 4:
        return whole
          .reinterpret('uint8')
          .view(4 * begin, 4 * (begin + length))
          .reinterpret('uint32');
      case 5:
        return UVec.attach(whole.view(begin, begin + length).share());
      default:
        return whole.view(begin, begin + length);
    }
  }

  #impatience(): AsyncWaitOptions {
    if (this.blocking || this.random.oneIn(2)) return { timeoutMs: this.random.below(2) };
    const controller = new AbortController();
    const later = this.random.oneIn(2) ? setImmediate : queueMicrotask;
    later(() => controller.abort(ABORTED));
    return { signal: controller.signal };
  }
}
