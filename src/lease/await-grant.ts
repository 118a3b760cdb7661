// Waiting until a lease request is granted, its time is up, or it is found to be in a deadlock.
import { fail } from '../errors/error.js';
import { now } from '../native/clock.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { Claim } from './claim.js';
import { describeRecord } from './conflicts.js';
import { BLOCKED_TICKET, thisThread, WAIT_WORD, words } from './control-block.js';
import { checkForCycle, checkOwnLeases } from './deadlock.js';
import type { LeaseRequest } from './lease-request.js';
import { prepareToWait, SLEEP_MS, sleep } from './wait-words.js';

export function* awaitGrant(request: LeaseRequest, wait: Wait): Steps<void> {
  if (wait.blocking) checkOwnLeases(request);
  let nextCycleCheck = now() + SLEEP_MS;
  try {
    for (;;) {
      if (wait.remainingMs() === 0) {
        const holder = describeRecord(request.obstacle);
        fail('TIMEOUT', `no lease within ${wait.timeoutMs} ms: ${holder}. Allow more time, or keep leases short.`);
      }
      const { header } = (request.obstructed as Claim).storage;
      const seen = prepareToWait(header);
      if (request.tryGrant(true)) return;
      if ((request.obstructed as Claim).storage.header !== header) continue;
      if (wait.blocking) {
        Atomics.store(words, thisThread + BLOCKED_TICKET, request.ticket);
        if (now() >= nextCycleCheck) {
          checkForCycle(request);
          nextCycleCheck = now() + SLEEP_MS;
        }
      }
      yield* sleep(header + WAIT_WORD, seen, wait);
      if (wait.remainingMs() === 0 && request.tryGrant(false)) return;
    }
  } finally {
    if (wait.blocking) Atomics.store(words, thisThread + BLOCKED_TICKET, 0);
  }
}
