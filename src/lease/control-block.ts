// The board: the shared memory in which all threads run the protocol. native/lease/control_block.h has the same layout.
// Positions are indices into `words`. A position in `doubles` is half of one.
import { native } from '../native/calls.js';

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

export const MAX_THREADS = 512;
export const RECORDS_PER_THREAD = 32768;
export const MAX_VECTORS = 2 ** 22;

// Globals.
export const NEXT_TICKET = 0;
/** One more than the highest thread index ever used. */
export const THREAD_COUNT = 16;
/** 0 until a GPU is lost. A SUMMARY may name a lost GPU until the addon next looks at its vector. */
export const LOSS_COUNT = 17;

// A thread. Only it writes these, and the addon when it joins and when it ends.
export const THREADS = 32;
export const THREAD_WORDS = 32;
/** What it puts in the locks that it holds: an even number that names its index. 0 once it has ended. */
export const TOKEN = 0;
/** Its records from this one on are empty. */
export const RECORD_COUNT = 1;
/** The ticket of the request that it is blocked on, or 0. */
export const BLOCKED_TICKET = 2;
export const NODE_THREAD_ID = 3;

// A record: one range of a lease, or of a request for one, in its own thread's table. Its first word is its key,
// 0 while it is empty, which is stored last: the vector's slot, then these flags.
const RECORDS = THREADS + MAX_THREADS * THREAD_WORDS;
export const RECORD_WORDS = 8;
export const WRITES = 1;
export const OVERWRITES = 2;
export const GRANTED = 4;
export const ANNOUNCED = 8;
/** Code that can be cut short is writing the range, so the thread's end poisons it. */
export const DIRTY = 16;
export const SLOT_SHIFT = 5;
/** The vector's STATE. */
export const RECORD_STATE = 1;
/** The age of a request that has had to wait, or 0. It is 0 again once code that is not the library's has the lease. */
export const TICKET = 2;
/** While announced, the time until which it holds others back. */
export const HOLDS_UNTIL = 3;
/** While granted, the GPU on whose stream other libraries queue work under the lease, or 0. */
export const STREAM_DEVICE = 3;
/** Doubles: the range in bytes. */
export const BEGIN = 4;
export const END = 6;

// A vector's header. Its first word is the header lock.
const HEADERS = RECORDS + native.session.threadLimit * RECORDS_PER_THREAD * RECORD_WORDS;
export const HEADER_WORDS = 32;
/** Changes whenever a reader might have to think again. ERA counts the times that it has wrapped. */
export const EPOCH = 1;
export const ERA = 2;
/** Twice the slot's generation, plus DISPOSED. */
export const STATE = 3;
export const DISPOSED = 1;
/** Rung when a lease or an announcement ends. */
export const WAIT_WORD = 4;
/** Bit N: some thread whose index is N modulo 32 may have records for the vector. */
export const INTERESTED = 5;
/** The addon's summary of the extents. With UNIFORM, the low bits are the devices where all of it is valid. */
export const SUMMARY = 6;
/** It is kept on some device, so every write lease ends by queuing a copy there. */
export const KEPT = 1 << 26;
export const HOST_MIRRORED = 1 << 27;
export const UNIFORM = 1 << 28;
/** Valid on the host, and no queued work writes it there. */
export const HOST_READABLE = 1 << 29;
/** Valid on the host alone, and no queued work touches it there. */
export const HOST_WRITABLE = 1 << 30;
/** Changes when the host mirror is freed or moves. */
export const HOST_VERSION = 7;
/** A double. */
export const BYTE_LENGTH = 8;
/** The number of the handle that offers ownership, or 0. */
export const OFFER = 10;
/** One for each receiving device. */
export const COPY_LOCKS = 11;

export function threadAt(index: number): number {
  return THREADS + index * THREAD_WORDS;
}

export function recordsOf(threadIndex: number): number {
  return RECORDS + threadIndex * RECORDS_PER_THREAD * RECORD_WORDS;
}

export function threadOfRecord(record: number): number {
  return Math.floor((record - RECORDS) / (RECORDS_PER_THREAD * RECORD_WORDS));
}

export function headerAt(slot: number): number {
  return HEADERS + slot * HEADER_WORDS;
}

export const threadIndex: number = native.session.threadIndex;
export const thisThread: number = threadAt(threadIndex);
export const threadToken: number = words[thisThread + TOKEN];

export function isAlive(token: number): boolean {
  return Atomics.load(words, threadAt((token >> 1) % MAX_THREADS) + TOKEN) === token;
}

/** Never 0. Tickets wrap around, so compare them with `isOlder`. */
export function takeTicket(): number {
  return Atomics.add(words, NEXT_TICKET, 1) || Atomics.add(words, NEXT_TICKET, 1);
}

export function isOlder(ticket: number, than: number): boolean {
  return ((ticket - than) | 0) < 0;
}

/** Gives the new epoch. */
export function bumpEpoch(header: number): number {
  const epoch = (Atomics.add(words, header + EPOCH, 1) + 1) | 0;
  if (epoch === 0) Atomics.add(words, header + ERA, 1);
  return epoch;
}
