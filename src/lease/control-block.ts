// The control block: one SharedArrayBuffer in which all threads of the process run the lease protocol.
// native/lease/control_block.h describes every word. Its fields are indices into `words` here, from the start of the
// row, record or header. To read a double, halve the index and use `doubles`.
import { native } from '../native/calls.js';
import * as block from '../native/generated/control-block.js';

export * from '../native/generated/control-block.js';

export const words = new Int32Array(native.session.controlBlock);
export const doubles = new Float64Array(native.session.controlBlock);

// Records are read and written without a lock. x64 orders every load as an acquire and every store as a release, and
// there a call to Atomics would cost ten times as much. Arm does not.
const IS_ORDERED = process.arch === 'x64' && !native.session.checking;

/** What this thread reads afterwards is at least as new as the word. */
export const loadAcquire: (word: number) => number = IS_ORDERED
  ? (word) => words[word]
  : (word) => Atomics.load(words, word);

/** Whoever sees the value also sees all that this thread did before. */
export const storeRelease: (word: number, value: number) => void = IS_ORDERED
  ? (word, value) => {
      words[word] = value;
    }
  : (word, value) => Atomics.store(words, word, value);

/** An announced record has the time until which it holds others back where a granted one has its stream. */
export const HOLDS_UNTIL: number = block.STREAM;

const RECORDS = block.GLOBALS_WORDS + block.MAX_THREADS * block.THREAD_WORDS;
const HEADERS = RECORDS + native.session.threadLimit * block.RECORDS_PER_THREAD * block.RECORD_WORDS;

export function threadAt(index: number): number {
  return block.GLOBALS_WORDS + index * block.THREAD_WORDS;
}

export function recordsOf(threadIndex: number): number {
  return RECORDS + threadIndex * block.RECORDS_PER_THREAD * block.RECORD_WORDS;
}

export function threadOfRecord(record: number): number {
  return Math.floor((record - RECORDS) / (block.RECORDS_PER_THREAD * block.RECORD_WORDS));
}

export function headerAt(slot: number): number {
  return HEADERS + slot * block.HEADER_WORDS;
}

export const threadIndex: number = native.session.threadIndex;
export const thisThread: number = threadAt(threadIndex);
export const threadToken: number = words[thisThread + block.TOKEN];

export function isAlive(token: number): boolean {
  return Atomics.load(words, threadAt((token >> 1) % block.MAX_THREADS) + block.TOKEN) === token;
}

/** Never 0. Tickets wrap around, so compare them with `isOlder`. */
export function takeTicket(): number {
  return Atomics.add(words, block.NEXT_TICKET, 1) || Atomics.add(words, block.NEXT_TICKET, 1);
}

export function isOlder(ticket: number, than: number): boolean {
  return ((ticket - than) | 0) < 0;
}

/** Gives the new epoch. */
export function bumpEpoch(header: number): number {
  const epoch = (Atomics.add(words, header + block.EPOCH, 1) + 1) | 0;
  if (epoch === 0) Atomics.add(words, header + block.ERA, 1);
  return epoch;
}
