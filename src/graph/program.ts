// The commands of a graph, joined into one plan for the vectors' present lengths and addresses.
import { FIRST_CUDA, HOST, startDevice } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { isDebuggingAll } from '../kernel/each-debug.js';
import { Claim, claimEverything, type Mode, type Operand, OVERWRITE } from '../lease/claim.js';
import { MOST_LEASES } from '../lease/records.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native, newWatchKey, type Status } from '../native/calls.js';
import { EXPOSED, HEAD_GRAPH } from '../native/generated/layout.js';
import type { Slot } from '../native/struct.js';
import { tryAllocate } from '../residency/new-storage.js';
import { runWithoutLease } from '../run/operation.js';
import { Packet } from '../run/packet.js';
import { isWrapped, type Locate, Plan, phaseOf } from '../run/plan.js';
import { mayTakeShortcut } from '../run/shortcuts.js';
import { locateIn } from '../run/submit.js';
import { FINISHED, run, type Steps, Wait } from '../wait/steps.js';
import type { FittedVector, GraphBuilder, RecordedCommand } from './builder.js';
import { footprintOf } from './footprint.js';
import { Order, type Place } from './order.js';
import { PreparedRun } from './prepared-run.js';

/** Views are joined where they meet. A whole vector's claim stays as it is, since its length may change. */
function leasesFor(claims: readonly Claim[], fitted: number): Claim[] {
  const isJoinable = (claim: Claim): boolean => !claim.followsLength && claim.bytes > 0;
  const others = new Map(claims.filter((claim) => !isJoinable(claim)).map((claim) => [String(claim), claim]));
  const joined = footprintOf([claims.filter(isJoinable)]);
  if (fitted + others.size + joined.length > MOST_LEASES)
    fail('LIMIT', `a graph uses at most ${MOST_LEASES} separate ranges. Record several graphs.`);
  return [
    ...others.values(),
    ...joined.map(({ storage, begin, end, mode }) => new Claim(storage, begin, end, mode as Mode)),
  ];
}

/** A command's plan, and the ranges that its parts name. */
interface Placed extends Place {
  readonly plan: Plan;
  readonly operands: readonly Operand[];
}

/** Commands that share scratch memory cannot run side by side, so they may have this much, unless that spills others. */
const SPREAD_SCRATCH_BYTES = 2 ** 24;

/** Only the footprint has to be valid beforehand, since one command may read what an earlier one overwrites. */
function join(device: number, all: readonly Placed[]): Plan {
  const joined = new Plan(device, []);
  const footprint = footprintOf(all.map(({ operands }) => operands));
  const firstOfVector = new Map(footprint.map(({ storage }, at) => [storage.id, at] as const).reverse());
  let cost = 0;
  const move = ({ part, offset }: Slot, locate: Locate): Slot => {
    const { storage, begin, end } = locate(part);
    const operand = firstOfVector.get(storage.id) as number;
    return { offset, part: { operand, begin: begin - footprint[operand].begin, end: end - footprint[operand].begin } };
  };
  /** Of each command. */
  const lastLaunches: number[] = [];
  for (const { plan, operands, scratchAt, predecessors: commands } of all) {
    const locate = locateIn(operands, scratchAt);
    joined.flags |= plan.flags;
    cost += plan.cost;
    let predecessors = commands.map((command) => lastLaunches[command]);
    for (const [at, launch] of plan.launches.entries()) {
      const call = plan.calls.at(at);
      const slots = launch.slots.filter(({ part }) => part.begin < part.end).map((slot) => move(slot, locate));
      if (call) joined.addCall(() => call(locate), predecessors);
      else joined.add({ ...launch, slots, predecessors });
      predecessors = [joined.launches.length - 1];
    }
    lastLaunches.push(predecessors[0]);
  }
  return Object.assign(joined, { operands: footprint, cost });
}

export class Program {
  readonly device: number;
  /** The first claims of a run are on all of these, in this order. The scratch memory comes last, once there is any. */
  readonly fitted: FittedVector[];
  /** For each of `fitted`, the bytes that the commands need, as of the last `settle`. */
  fittedBytes: readonly number[] = [];
  /** Of the addon's graph. */
  readonly number: number = newWatchKey();
  readonly #commands: readonly RecordedCommand[];
  readonly #claims: readonly Claim[];
  readonly #holders: readonly NonNullable<Claim['holder']>[];
  readonly #storages: readonly Storage[];
  #scratch: Storage | undefined;
  /** Whether `each` functions were to run themselves at the last load. An inspector may come and go. */
  #isLoadedForDebugging: boolean | undefined;
  /** The last plan, and each vector's length and alignment at that time. */
  #settled: { plan: Plan; state: readonly number[] } | undefined;
  #prepared: PreparedRun | undefined;
  #maySpread: boolean;

  constructor({ device, commands, scratchBytes }: GraphBuilder) {
    const claims = commands.flatMap(({ command }) => command.claims);
    this.device = device;
    this.#commands = commands;
    this.#maySpread = device !== HOST && scratchBytes > 0;
    this.fitted = commands.flatMap(({ results }) => results);
    const isFitted = new Set(this.fitted.map(({ storage }) => storage.id));
    const onOthers = claims.filter(({ storage }) => !isFitted.has(storage.id));
    this.#claims = leasesFor(onOthers, isFitted.size + Math.sign(scratchBytes));
    this.#holders = [...new Set(claims.flatMap(({ holder }) => holder ?? []))];
    this.#storages = [...new Map(claims.map(({ storage }) => [storage.id, storage])).values()];
    if (scratchBytes > 0) run(runWithoutLease(Wait.BLOCKING, () => this.#addScratch(scratchBytes)));
  }

  load(wait: Wait): Steps<void> {
    const isDebugging = this.device < FIRST_CUDA && isDebuggingAll();
    return this.#isLoadedForDebugging === isDebugging ? FINISHED : this.#load(wait, isDebugging);
  }

  *#load(wait: Wait, isDebugging: boolean): Steps<void> {
    yield* startDevice(this.device, wait);
    for (const { command } of this.#commands) if (command.load) yield* command.load(this.device, wait);
    this.#isLoadedForDebugging = isDebugging;
    this.#settled = undefined;
  }

  /** For one run. They may overlap. */
  newClaims(): Claim[] {
    for (const holder of this.#holders) holder.held();
    return this.fitted.map(({ storage }) => claimEverything(storage)).concat(this.#claims.map((claim) => claim.copy()));
  }

  /**
   * A step under the leases, which fits the commands to the vectors as they are now. An append may come at any time, so
   * each vector's length is taken from the claims that were granted. It gives DONE instead of a plan if the graph
   * has come to need scratch memory since the claims were made.
   */
  settle(granted: readonly Claim[]): Plan | Status {
    const { device, fitted } = this;
    if (granted.length < fitted.length + this.#claims.length) return DONE;
    const state = granted.map(({ end }) => end);
    for (const storage of this.#storages)
      state.push(phaseOf({ storage, begin: 0, end: 0 }, device), Number(isWrapped(storage)));
    if (this.#settled?.state.every((value, index) => value === state[index]))
      return this.#prepare(this.#settled.plan, granted);
    this.#settled = undefined;
    native.commands.forgetGraph(this.number);
    const lengths = new Map(fitted.map(({ storage }) => [storage.id, storage.byteLength]));
    for (const { storage, end } of granted.slice(fitted.length))
      lengths.set(storage.id, Math.max(end, lengths.get(storage.id) ?? 0));
    const all: Placed[] = [];
    const order = new Order(this.#maySpread && !native.memory.spills(device) ? SPREAD_SCRATCH_BYTES : 0);
    for (const { command, results } of this.#commands) {
      for (const claim of command.claims) claim.resolve(lengths.get(claim.storage.id));
      const plan = command.plan(device, false);
      if (isBusy(plan)) return plan;
      const operands = [...(plan.operands ?? command.claims)];
      for (const [at, { storage }] of results.entries()) {
        operands.push({ storage, begin: 0, end: plan.results[at].bytes, mode: OVERWRITE });
        lengths.set(storage.id, plan.results[at].bytes);
      }
      if (plan.launches.length === 0) continue;
      const isOpaque = plan.isOpaque || operands.some(({ storage }) => isWrapped(storage));
      const place = order.add(isOpaque ? undefined : operands, plan.scratchBytes);
      if (plan.scratchBytes > 0) {
        const storage = this.#scratch;
        if (!storage) return this.#addScratch(plan.scratchBytes);
        const scratchEnd = place.scratchAt + plan.scratchBytes;
        operands.push({ storage, begin: place.scratchAt, end: scratchEnd, mode: OVERWRITE });
        lengths.set(storage.id, Math.max(lengths.get(storage.id) as number, scratchEnd));
      }
      all.push({ plan, operands, ...place });
    }
    this.fittedBytes = fitted.map(({ storage }) => lengths.get(storage.id) as number);
    const plan = join(device, all);
    plan.packet = new Packet(plan.launches, (plan.operands as Operand[]).length, fitted.length);
    plan.packet.numbers[HEAD_GRAPH] = all.length > 0 ? this.number : 0;
    for (const [at, { storage }] of fitted.entries()) plan.packet.setLength(at, storage.id, this.fittedBytes[at]);
    this.#settled = { plan, state };
    return this.#prepare(plan, granted);
  }

  /** Has all commands share their scratch memory from now on, which needs least. Tells whether that is a change. */
  shareScratch(): boolean {
    if (!this.#maySpread) return false;
    this.#maySpread = false;
    this.#settled = undefined;
    return true;
  }

  /** Tells whether one run has been queued by the shortcut. */
  replayPrepared(wait: Wait): boolean {
    const prepared = this.#prepared;
    if (!prepared || prepared.plan !== this.#settled?.plan || !mayTakeShortcut(wait.blocking)) return false;
    if (this.load(wait) !== FINISHED) return false;
    for (let i = 0; i < this.#holders.length; i++) this.#holders[i].held();
    return prepared.submit(wait);
  }

  #prepare(plan: Plan, granted: readonly Claim[]): Plan {
    const lengths = granted.map(
      ({ storage, end, followsLength }, at) => this.fittedBytes[at] ?? (followsLength ? end : storage.byteLength),
    );
    if (this.#prepared?.plan !== plan || !this.#prepared.hasLengths(lengths))
      this.#prepared = new PreparedRun(plan, granted, lengths);
    return plan;
  }

  dispose(): void {
    native.commands.forgetGraph(this.number);
    this.#scratch?.dispose();
  }

  /** Unlike that of a single command it is a vector with leases, so that it can be spilled between runs. */
  #addScratch(bytes: number): Status {
    const storage = tryAllocate({ device: this.device, byteLength: bytes, capacity: bytes }, EXPOSED);
    if (isBusy(storage)) return storage;
    this.#scratch = storage;
    this.fitted.push({ storage, elementBytes: 1 });
    return DONE;
  }
}
