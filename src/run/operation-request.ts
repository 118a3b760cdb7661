// The lease request of an operation: what has to happen, beyond the lease layer, when it is granted and when it ends.
import { READ } from '../lease/claim.js';
import { HAS_KEEP_ON_COPY, SUMMARY, words } from '../lease/control-block.js';
import { LeaseRequest } from '../lease/lease-request.js';
import { native } from '../native/calls.js';
import { collectActivities, reportActivities } from '../residency/observation.js';
import { noteBlockingLease } from './starvation.js';

export class OperationRequest extends LeaseRequest {
  /** How often a writer has changed its vectors while it waited for a copy without its lease. */
  timesOvertaken = 0;

  protected override afterGrant(): void {
    if (this.blocking) noteBlockingLease(this.claims);
  }

  /**
   * Copies the written range of a `keepOn` vector to its device. The fast paths do not come here, so they must decline
   * to write a vector that has HAS_KEEP_ON_COPY.
   */
  protected override beforeLeaseEnds(): void {
    for (let i = 0; i < this.claims.length; i++) {
      const { mode, storage, begin, end } = this.claims[i];
      if (mode === READ || !(words[storage.header + SUMMARY] & HAS_KEEP_ON_COPY)) continue;
      const observed = collectActivities();
      native.residency.refreshKeepOn(storage.id, begin, Math.min(end, Number.MAX_SAFE_INTEGER));
      if (observed) reportActivities(this.claims);
    }
  }
}
