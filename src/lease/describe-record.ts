import {
  ANNOUNCED,
  BEGIN,
  doubles,
  END,
  GRANTED,
  loadAcquire,
  NODE_THREAD_ID,
  OVERWRITES,
  threadAt,
  threadIndex,
  threadOfRecord,
  WRITES,
  words,
} from './control-block.js';

/** In place of Node's id, for a thread whose leases are all held for other processes. */
const LENDER = -1;

export function markThreadAsLender(): void {
  words[threadAt(threadIndex) + NODE_THREAD_ID] = LENDER;
}

/** For a message: "thread 3 holds a write lease on bytes 0 to 16". */
export function describeRecord(record: number): string {
  const key = loadAcquire(record);
  const thread = threadOfRecord(record);
  const id = words[threadAt(thread) + NODE_THREAD_ID];
  const note = thread === threadIndex ? ' (this thread)' : id === 0 ? ' (the main thread)' : '';
  const holder = id === LENDER ? "a borrower (see the server's loans())" : `thread ${id}${note}`;
  if (!(key & (GRANTED | ANNOUNCED))) return `${holder} held a lease`;
  const mode = key & OVERWRITES ? 'an overwrite' : key & WRITES ? 'a write' : 'a read';
  const range = `bytes ${doubles[(record + BEGIN) >> 1]} to ${doubles[(record + END) >> 1]}`;
  return `${holder} ${key & GRANTED ? 'holds' : 'is first in line for'} ${mode} lease on ${range}`;
}
