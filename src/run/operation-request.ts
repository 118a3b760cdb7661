// The lease request of an operation: what has to happen, beyond the lease layer, when it is granted and when it ends.
import { READ } from '../lease/claim.js';
import { KEPT, SUMMARY, words } from '../lease/control-block.js';
import { LeaseRequest } from '../lease/lease-request.js';
import { native } from '../native/calls.js';
import { collectActivities, reportActivities } from '../residency/observation.js';
import { noteBlockingLease } from './starvation.js';

export class OperationRequest extends LeaseRequest {
  /** How often a writer has changed its vectors while it waited for a copy without its lease. */
  losses = 0;

  protected override afterGrant(): void {
    if (this.blocking) noteBlockingLease(this.claims);
  }

  /** Every write ends here, so this is where the written range of a `keepOn` vector is copied to its device. */
  protected override beforeLeaseEnds(): void {
    for (let i = 0; i < this.claims.length; i++) {
      const { mode, storage, begin, end } = this.claims[i];
      if (mode === READ || !(words[storage.header + SUMMARY] & KEPT)) continue;
      const observed = collectActivities();
      native.residency.refreshKept(storage.id, begin, Math.min(end, Number.MAX_SAFE_INTEGER));
      if (observed) reportActivities(this.claims);
    }
  }
}
