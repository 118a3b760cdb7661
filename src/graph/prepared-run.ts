// The shortcut for one run of a graph whose vectors are as its last run has left them.
import type { Claim, Mode } from '../lease/claim.js';
import { CachedLease } from '../lease/fast-paths.js';
import { HEAD_TIMES } from '../native/generated/layout.js';
import type { Packet } from '../run/packet.js';
import { isUnaligned, isWrapped, type Plan } from '../run/plan.js';
import { type PreparedClaim, submitPrepared } from '../run/prepared-command.js';
import type { Wait } from '../wait/steps.js';
import { footprintOf } from './footprint.js';

/** With more claims than this, a run always goes the long way. */
const MOST_CLAIMS = 64;

export class PreparedRun {
  readonly plan: Plan;
  readonly #lengths: readonly number[];
  readonly #ranges: readonly CachedLease[] = [];
  readonly #claims: readonly PreparedClaim[] = [];

  /** Its leases are good for as long as the vector of each claim has that length in bytes. */
  constructor(plan: Plan, granted: readonly Claim[], lengths: readonly number[]) {
    this.plan = plan;
    this.#lengths = lengths;
    if (plan.calls.length > 0 || plan.launches.length === 0 || granted.length > MOST_CLAIMS) return;
    const lengthOf = new Map(granted.map(({ storage }, at) => [storage.id, lengths[at]]));
    const isPlain = ({ storage, bytes }: Claim, at: number): boolean =>
      bytes > 0 && !isUnaligned(storage) && lengthOf.get(storage.id) === lengths[at];
    const parts = granted.every(isPlain) ? footprintOf([granted]) : [];
    this.#ranges = parts.map(
      ({ storage, begin, end }) => new CachedLease(storage, begin, end, lengthOf.get(storage.id) as number),
    );
    this.#claims = parts.map(({ mode }, range) => ({ range, mode: mode as Mode, needsLease: true }));
  }

  hasLengths(lengths: readonly number[]): boolean {
    return this.#lengths.every((length, at) => length === lengths[at]);
  }

  /** Tells whether it has been queued. `mayTakeShortcut` must be true. */
  submit(wait: Wait): boolean {
    // A swap may have brought in memory that the graph's order does not know to be shared.
    for (let i = 0; i < this.#ranges.length; i++) if (isWrapped(this.#ranges[i].storage)) return false;
    (this.plan.packet as Packet).numbers[HEAD_TIMES] = 1;
    return this.#claims.length > 0 && submitPrepared(this.plan, this.#claims, this.#ranges, wait) !== undefined;
  }
}
