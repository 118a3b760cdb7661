// `uvec/ipc`: lending vectors to other processes of the same user on this machine.
import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import { type AsyncWaitOptions, runAsync, Wait } from '../wait/steps.js';
import { Link } from './link.js';
import { Peer } from './peer.js';
import { checkPath } from './protocol.js';
import { type Publishable, Server } from './server.js';

export type { LoanInfo } from './lending.js';
export type { Loan } from './loan.js';
export type { BorrowOptions, Peer } from './peer.js';
export type { Listing } from './protocol.js';
export type { CloseOptions, Publishable, Server } from './server.js';

function checkSystem(): void {
  if (!native.session.canShareMemory)
    fail(
      'UNSUPPORTED',
      'uvec/ipc needs Linux. On this system, share vectors between worker threads, or through files.',
    );
}

/** Moves the vectors into memory that can be shared, and then listens on a Unix socket, from a thread of its own. */
export function publish(
  path: string,
  values: Record<string, Publishable> = {},
  wait?: AsyncWaitOptions,
): Promise<Server> {
  return runAsync(() => {
    checkSystem();
    return Server.start(path, values, Wait.from(wait, false));
  });
}

export async function connect(path: string, wait?: AsyncWaitOptions): Promise<Peer> {
  checkSystem();
  return new Peer(await runAsync(() => Link.to(checkPath(path), Wait.from(wait, false))));
}
