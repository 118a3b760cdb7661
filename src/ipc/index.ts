// `uvec/ipc`: lending vectors to other processes of the same user on this machine.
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

/** Moves the vectors into memory that can be shared, and then listens on a Unix socket, from a thread of its own. */
export function publish(
  path: string,
  values: Record<string, Publishable> = {},
  wait?: AsyncWaitOptions,
): Promise<Server> {
  return runAsync(() => Server.start(path, values, Wait.from(wait, false)));
}

export async function connect(path: string, wait?: AsyncWaitOptions): Promise<Peer> {
  return new Peer(await runAsync(() => Link.to(checkPath(path), Wait.from(wait, false))));
}
