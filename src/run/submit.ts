// Running or recording a command. Here it is placed, leased, given memory, and handed to the addon.
import { defaultDeviceNumber, FIRST_CUDA, HOST, startNamedDevice } from '../device/devices.js';
import { isError, UVecError } from '../errors/error.js';
import { Claim, type Operand, READ } from '../lease/claim.js';
import { SUMMARY, TRACKS_WRITES, words } from '../lease/control-block.js';
import { markOpenEnded } from '../lease/records.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native } from '../native/calls.js';
import { HEAD_TIMES, HEAD_VERDICT_AFTER } from '../native/generated/layout.js';
import type { Part } from '../native/struct.js';
import { busiestGpu, deviceOfData } from '../residency/extents.js';
import { CHECKING, checkGuardCopies, UNDER_READ } from '../residency/guard-copies.js';
import { reportActivities } from '../residency/observation.js';
import { makeReady, type Outcome, whenFresh } from '../residency/refresh.js';
import { isObserved } from '../trace/reports.js';
import { FINISHED, type Steps, Wait } from '../wait/steps.js';
import { copyToArray } from './arrays.js';
import type { Command, Submitted } from './command.js';
import { runOperation } from './operation.js';
import { Packet } from './packet.js';
import { bytesOf, type Locate, type Plan, SCRATCH } from './plan.js';
import { PlanMemory } from './plan-memory.js';
import { recorder } from './recording.js';

/** Finds parts among the operands of one run, of which the last is the scratch memory. */
export function locateIn(operands: readonly Operand[]): Locate {
  return ({ operand, begin, end }) => {
    const { storage, begin: start } = operands[operand === SCRATCH ? operands.length - 1 : operand];
    return operand === SCRATCH ? { storage, begin, end } : { storage, begin: start + begin, end: start + end };
  };
}

/** A step that copies in what is stale, and queues the launches. `beforeCall` precedes each function. */
export function queuePlan(plan: Plan, operands: readonly Operand[], wait: Wait, beforeCall?: () => void): Outcome {
  const { device, launches, calls, verdictAfter } = plan;
  if (!plan.packet) {
    if (launches.length === 0) return DONE;
    plan.packet = new Packet(launches, operands.length, 0, operands.length - (verdictAfter > 0 ? 2 : 1));
    plan.packet.numbers[HEAD_VERDICT_AFTER] = verdictAfter;
  }
  const { packet } = plan;
  const callsBack = calls.length > 0;
  const call = (index: number): void => {
    beforeCall?.();
    calls[index](locateIn(operands));
  };
  packet.setWork(device, operands, plan.flags, plan.cost * packet.numbers[HEAD_TIMES], wait.blocking);
  return whenFresh(operands, device, wait.blocking, () => packet.send(callsBack ? call : undefined), callsBack);
}

const asRead = ({ storage, begin, end }: Operand): Operand => ({ storage, begin, end, mode: READ });

const isTracked = ({ storage }: Claim): boolean => (words[storage.header + SUMMARY] & TRACKS_WRITES) !== 0;

const VERDICT_TRIES = 8;

/** One run of a command, as a step of an operation. */
class Run<P extends Plan> implements Submitted<P> {
  plan!: P;
  results: readonly Storage[] = [];
  verdict: BigUint64Array | undefined;
  times = 0;
  readonly memory = new PlanMemory();
  readonly #command: Command<P>;
  readonly #wait: Wait;
  readonly #onlyChecks: boolean;

  constructor(command: Command<P>, wait: Wait, onlyChecks: boolean) {
    this.#command = command;
    this.#wait = wait;
    this.#onlyChecks = onlyChecks;
  }

  start(): Steps<void> {
    const { device } = this.#wait;
    const mayCallBack = this.#command.load !== undefined && (device as number) < FIRST_CUDA;
    const prepare = mayCallBack ? (): Outcome => this.#prepare(device as number) : undefined;
    return runOperation(this.#command.claims, device, this.#wait, () => this.#step(), prepare);
  }

  /** Once users' memory may have been written, it does not give up, and tries a failed download again. */
  *readVerdict(part: Part): Steps<void> {
    const { accepts, effect = 'the results have been written' } = this.#command;
    const hasWritten = accepts !== undefined && !this.#onlyChecks;
    const wait = hasWritten ? Wait.from(undefined, this.#wait.blocking) : this.#wait;
    const claim = new Claim(this.memory.scratch as Storage, part.begin, part.end, READ);
    const verdict = new BigUint64Array(bytesOf(part) / 8);
    this.verdict = verdict;
    for (let tries = 1; ; tries++) {
      try {
        return yield* copyToArray(claim, wait, () => verdict);
      } catch (cause) {
        if (!hasWritten || !(isError(cause, 'DRIVER') || isError(cause, 'OUT_OF_MEMORY'))) throw cause;
        const detail = `${effect} unless the input is wrong, but the device does not tell which is the case.`;
        if (tries === VERDICT_TRIES) throw new UVecError('ERR_UVEC_DRIVER', detail, { cause });
      }
    }
  }

  #step(): Outcome {
    const command = this.#command;
    const wait = this.#wait;
    const { claims, name } = command;
    const device = wait.device ?? deviceOfData(command.followed ?? claims);
    const direct = command.direct?.(device);
    if (direct !== undefined) return direct;
    const plan = command.plan(device, this.#onlyChecks);
    if (isBusy(plan)) return plan;
    this.plan = plan;
    const claimed = this.#onlyChecks ? claims.map(asRead) : (plan.operands ?? claims);
    const operands = this.memory.provide(plan, claimed, wait);
    if (isBusy(operands)) return operands;
    const outcome = queuePlan(plan, operands, wait, plan.calls.length > 0 ? () => this.#beforeCall() : undefined);
    if (name !== undefined && isObserved()) reportActivities(claimed, name);
    if (outcome !== DONE) return outcome;
    this.times = plan.packet?.numbers[HEAD_TIMES] ?? 0;
    if (CHECKING && plan.calls.length > 0 && device === HOST) checkGuardCopies(claims, UNDER_READ);
    return DONE;
  }

  #beforeCall(): void {
    for (const { record } of this.#command.claims) markOpenEnded(record);
    if (isObserved()) reportActivities(this.#command.claims);
  }

  /** All of the step's waiting, without its effect. Another call may do this on its behalf, but not run a function. */
  #prepare(device: number): Outcome {
    const plan = this.#command.plan(device, false);
    if (isBusy(plan)) return plan;
    const status = device === HOST ? DONE : native.devices.blockOnQueued(device);
    return status === DONE ? makeReady(plan.operands ?? this.#command.claims, device) : status;
  }
}

/** It ends when the work is queued and its verdict is known. Inside `record` it notes the command instead. */
export function* submit<P extends Plan>(command: Command<P>, given: Wait): Steps<Submitted<P>> {
  if (recorder.current) return recorder.current.add(command, given.device);
  const { claims } = command;
  const isPlacedEarly = command.load !== undefined && given.device === undefined;
  const wait = isPlacedEarly
    ? given.on(busiestGpu(claims.map((claim) => claim.resolve())) ?? (yield* defaultDeviceNumber(given)))
    : given;
  const starting = command.load ? command.load(wait.device as number, wait) : startNamedDevice(wait);
  if (starting !== FINISHED) yield* starting;
  if (command.tryShortcut?.(wait.device as number)) return new Run(command, wait, false);
  // Queued work cannot be called back. So a call that may give up does its waiting in a run that only checks. That run
  // also keeps a refused call from counting as a write to an overwrite loan.
  const checksFirst = command.accepts !== undefined && (wait.mayGiveUp || claims.some(isTracked));
  for (let onlyChecks = checksFirst; ; onlyChecks = false) {
    const run = new Run(command, wait, onlyChecks);
    const { memory } = run;
    try {
      const steps = run.start();
      if (steps !== FINISHED) yield* steps;
      if (!run.plan) return run; // it was a direct step
      run.plan.packet?.throwFailure();
      if (run.plan.verdict) yield* run.readVerdict(run.plan.verdict);
      if (onlyChecks && command.accepts?.(run)) continue;
      run.results = memory.results.splice(0);
      return run;
    } finally {
      memory.dispose();
    }
  }
}
