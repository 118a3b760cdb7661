// Running or recording a command. Here it is placed, leased, given memory, and handed to the addon.
import { defaultDeviceNumber, FIRST_CUDA, HOST, startNamedDevice } from '../device/devices.js';
import { type Claim, type Operand, READ } from '../lease/claim.js';
import { SUMMARY, TRACKS_WRITES, words } from '../lease/control-block.js';
import { markOpenEnded } from '../lease/records.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native } from '../native/calls.js';
import { HEAD_TIMES, HEAD_VERDICT, HEAD_VERDICT_AFTER, HEAD_VERDICT_BYTE } from '../native/generated/layout.js';
import { busiestGpu, deviceOfData } from '../residency/extents.js';
import { CHECKING, checkGuardCopies, UNDER_READ } from '../residency/guard-copies.js';
import { reportActivities } from '../residency/observation.js';
import { makeReady, type Outcome, whenFresh } from '../residency/refresh.js';
import { isObserved } from '../trace/reports.js';
import { FINISHED, type Steps, type Wait } from '../wait/steps.js';
import type { Command, Submitted, Verdict } from './command.js';
import { runOperation } from './operation.js';
import { Packet } from './packet.js';
import { type Locate, type Plan, SCRATCH } from './plan.js';
import { PlanMemory } from './plan-memory.js';
import { recorder } from './recording.js';
import { RESULTS_WRITTEN, readVerdict } from './verdict.js';

/** Finds parts among the operands of one run, of which the last is the scratch memory. That begins at `scratchAt`. */
export function locateIn(operands: readonly Operand[], scratchAt = 0): Locate {
  return ({ operand, begin, end }) => {
    const { storage, begin: own } = operands[operand === SCRATCH ? operands.length - 1 : operand];
    const start = operand === SCRATCH ? scratchAt : own;
    return { storage, begin: start + begin, end: start + end };
  };
}

function packetOf({ launches, verdict, verdictAfter, verdictByte }: Plan, operands: number): Packet {
  const packet = new Packet(launches, operands, 0, operands - (verdictAfter > 0 ? 2 : 1));
  packet.numbers[HEAD_VERDICT_AFTER] = verdictAfter;
  packet.numbers[HEAD_VERDICT] = verdict && verdict.operand !== SCRATCH ? verdict.operand + 1 : 0;
  packet.numbers[HEAD_VERDICT_BYTE] = verdictByte;
  return packet;
}

/** A step that copies in what is stale, and queues the launches. `beforeCall` precedes each function. */
export function queuePlan(plan: Plan, operands: readonly Operand[], wait: Wait, beforeCall?: () => void): Outcome {
  const { device, calls } = plan;
  if (!plan.packet) {
    if (plan.launches.length === 0) return DONE;
    plan.packet = packetOf(plan, operands.length);
  }
  const { packet } = plan;
  const call =
    calls.length === 0
      ? undefined
      : (index: number): void => {
          beforeCall?.();
          calls[index](locateIn(operands));
        };
  packet.setWork(device, operands, plan.flags, plan.cost * packet.numbers[HEAD_TIMES], wait.blocking);
  return whenFresh(operands, device, wait.blocking, () => packet.send(call), call !== undefined);
}

const asRead = ({ storage, begin, end }: Operand): Operand => ({ storage, begin, end, mode: READ });

const isTracked = ({ storage }: Claim): boolean => (words[storage.header + SUMMARY] & TRACKS_WRITES) !== 0;

/** One run of a command, as a step of an operation. */
class Run<P extends Plan> implements Submitted<P> {
  plan!: P;
  results: readonly Storage[] = [];
  verdict: Verdict | undefined;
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
      const effect = command.accepts && !onlyChecks ? (command.effect ?? RESULTS_WRITTEN) : undefined;
      if (run.plan.verdict) run.verdict = yield* readVerdict(memory, run.plan.verdict, wait, effect);
      if (onlyChecks && command.accepts?.(run)) continue;
      run.results = memory.results.splice(0);
      return run;
    } finally {
      memory.dispose();
    }
  }
}
