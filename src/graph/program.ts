// The calls of a graph, and what follows from them for the vectors' present lengths and addresses.
import { fail } from '../errors/error.js';
import { Claim, claimEverything, type Mode, type Operand, writeOperands } from '../lease/claim.js';
import { MOST_LEASES } from '../lease/records.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native, newWatchKey, OPERAND_NUMBERS, type Status } from '../native/calls.js';
import { phaseOf } from '../run/copy-plan.js';
import type { FittedVector, PlannedLengths, RecordedCall } from '../run/recording.js';
import { footprintOf } from './footprint.js';

const replayed = new Float64Array(1);
const NO_LENGTHS = new Float64Array(0);

/** Views are joined where they meet. A whole vector's claim stays as it is, since its length may change. */
function leasesFor(claims: readonly Claim[], fitted: readonly FittedVector[]): Claim[] {
  const isJoinable = (claim: Claim): boolean => !claim.followsLength && claim.bytes > 0;
  const others = new Map(claims.filter((claim) => !isJoinable(claim)).map((claim) => [String(claim), claim]));
  const joined = footprintOf([claims.filter(isJoinable)]);
  if (fitted.length + others.size + joined.length > MOST_LEASES)
    fail('LIMIT', `a graph uses at most ${MOST_LEASES} separate ranges. Record several graphs.`);
  return [
    ...fitted.map(({ storage }) => claimEverything(storage)),
    ...others.values(),
    ...joined.map(({ storage, begin, end, mode }) => new Claim(storage, begin, end, mode as Mode)),
  ];
}

export class Program {
  readonly device: number;
  readonly calls: readonly RecordedCall[];
  readonly needsJavaScript: boolean;
  /** The first of the claims are on all of these, in this order. */
  readonly fitted: readonly FittedVector[];
  /** Of the addon's graph. */
  readonly number: number = newWatchKey();
  /** As of the last `settle`. */
  footprint: readonly Operand[] = [];
  /** For each of `fitted`, the bytes that the calls need, as of the last `settle`. */
  fittedBytes: readonly number[] = [];
  readonly #claims: readonly Claim[];
  readonly #holders: readonly NonNullable<Claim['holder']>[];
  readonly #storages: readonly Storage[];
  #operands = new Float64Array(0);
  /** Each vector's length and alignment at the last `settle`. */
  #settledFor: number[] | undefined;
  /** How many of the calls are in the addon's graph. */
  #added = 0;

  constructor(device: number, calls: readonly RecordedCall[]) {
    const claims = calls.flatMap((call) => call.claims);
    this.device = device;
    this.calls = calls;
    this.needsJavaScript = calls.some((call) => call.needsJavaScript);
    const fitted = new Map(calls.flatMap((call) => call.fitted ?? []).map((each) => [each.storage.id, each]));
    this.fitted = [...fitted.values()];
    this.#claims = leasesFor(
      claims.filter(({ storage }) => !fitted.has(storage.id)),
      this.fitted,
    );
    this.#holders = [...new Set(claims.flatMap(({ holder }) => holder ?? []))];
    this.#storages = [...new Map(claims.map(({ storage }) => [storage.id, storage])).values()];
  }

  /** For one request. They may overlap. */
  newClaims(): Claim[] {
    for (const holder of this.#holders) holder.held();
    return this.#claims.map((claim) => claim.copy());
  }

  /**
   * Under the leases: fits the calls to the vectors as they are now. An append may come at any time, so each vector's
   * length is taken from the claims that were granted. It changes no vector.
   */
  settle(granted: readonly Claim[]): void {
    const state = granted.map(({ end }) => end);
    for (const storage of this.#storages) state.push(phaseOf({ storage, begin: 0, end: 0 }, this.device));
    if (this.#settledFor?.every((value, index) => value === state[index])) return;
    this.#settledFor = undefined;
    const lengths: PlannedLengths = new Map(this.fitted.map(({ storage }) => [storage.id, storage.byteLength]));
    for (const { storage, end } of granted.slice(this.fitted.length))
      lengths.set(storage.id, Math.max(end, lengths.get(storage.id) ?? 0));
    for (const call of this.calls) {
      for (const claim of call.claims) claim.resolve(lengths.get(claim.storage.id));
      call.fit?.(lengths);
    }
    this.fittedBytes = this.fitted.map(({ storage }) => lengths.get(storage.id) as number);
    this.footprint = footprintOf(this.calls.map((call) => call.operands?.() ?? call.claims));
    this.#operands = new Float64Array(this.footprint.length * OPERAND_NUMBERS);
    writeOperands(this.footprint, this.#operands, 0);
    this.#settledFor = state;
    this.#added = 0;
  }

  /** After `settle`: pairs of an id and a length, for the fitted vectors whose length the next replay changes. */
  newLengths(): Float64Array {
    const pairs: number[] = [];
    for (let at = 0; at < this.fitted.length; at++) {
      const { storage } = this.fitted[at];
      if (storage.byteLength !== this.fittedBytes[at]) pairs.push(storage.id, this.fittedBytes[at]);
    }
    return pairs.length === 0 ? NO_LENGTHS : Float64Array.from(pairs);
  }

  /** After `settle`: a step that makes the addon's graph, if that is out of date. */
  build(): Status {
    if (this.#added === 0) native.graphs.create(this.number, this.device);
    for (; this.#added < this.calls.length; this.#added++) {
      const status = this.calls[this.#added].addTo(this.number);
      if (status !== DONE) return status;
    }
    return DONE;
  }

  /** After `build`: a step that queues up to `times` replays, and tells `onQueued` how many. */
  replay(times: number, blocking: boolean, onQueued: (count: number) => void): Status {
    const status = native.graphs.replay(this.number, this.#operands, this.newLengths(), times, !blocking, replayed);
    if (status === DONE) onQueued(replayed[0]);
    return status;
  }

  dispose(): void {
    native.graphs.remove(this.number);
    for (const call of this.calls) call.dispose?.();
  }
}
