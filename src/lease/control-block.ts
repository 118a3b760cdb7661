// The control block: one SharedArrayBuffer in which all threads of the process run the lease protocol. It holds a few
// globals, a row for each thread, a table of lease records for each thread, and a header for each vector.
//
// Constants here are indices into `words`, from the start of the row, record or header. To read a double, halve the
// index and use `doubles`. native/lease/control_block.h has the same layout, and a test compares the two.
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
/** A thread's first records are found by scanning its table. The others are found through the addon's index. */
export const SCANNED_RECORDS = 24;
export const RECORDS_PER_THREAD = 32784;
export const MAX_VECTORS = 2 ** 22;

// Globals.
export const NEXT_TICKET = 0;
/** One more than the highest thread index ever used. */
export const THREAD_COUNT = 16;
/** How many GPUs have been lost. Once it is not 0, a SUMMARY may be out of date, so ask the addon instead. */
export const LOSS_COUNT = 17;

/** A count of indexed records for each slot modulo INDEX_SHARDS. While it is 0, the index need not be asked. */
export const INDEXED_COUNTS = 32;
export const INDEX_SHARDS = 256;

// A thread's row. Only that thread writes it, or the addon on its behalf when the thread joins and when it ends.
export const THREADS = 288;
export const THREAD_WORDS = 32;
/**
 * The value that the thread stores in locks that it holds: an even number that encodes its index. 0 once it has ended.
 */
export const TOKEN = 0;
/** Bit N is set if its record N, of the SCANNED_RECORDS, may be in use. */
export const RECORD_MASK = 1;
/** The ticket of the request that the thread is blocked on, or 0. Deadlock detection reads it. */
export const BLOCKED_TICKET = 2;
export const NODE_THREAD_ID = 3;
/** One more than the highest of its indexed records that it has ever used. */
export const RECORD_COUNT = 4;
/** A wait word. Requests that are queued behind one of this thread's sleep on it, and they write it too. */
export const QUEUE_WORD = 16;

// A record: one range of a lease, or of a waiting request, in the table of the thread that made it. Its first word is
// the key, which is the vector's slot shifted left, plus the flags below. The key is 0 while the record is empty. It is
// stored last, so a thread that sees it also sees the other words.
const RECORDS = THREADS + MAX_THREADS * THREAD_WORDS;
export const RECORD_WORDS = 8;
export const WRITES = 1;
export const OVERWRITES = 2;
export const GRANTED = 4;
/** The request is waiting. Until HOLDS_UNTIL, younger requests that have to wait too queue behind it. */
export const ANNOUNCED = 8;
/** A user's code is writing the range. If the thread dies now, the addon poisons the range. */
export const DIRTY = 16;
/** The thread may take the range again without the header lock, until another clears this flag. See fast-paths.ts. */
export const BIASED = 32;
/** With ANNOUNCED: until HOLDS_UNTIL, younger conflicting requests must let it go first even if the range is free. */
export const URGENT = 64;
export const SLOT_SHIFT = 7;
/** The vector's STATE when the record was made. It tells which vector is meant if the slot has been reused. */
export const RECORD_STATE = 1;
/**
 * Orders the requests that have had to wait, oldest first. It is 0 if this one has not, and while a user's code runs.
 */
export const TICKET = 2;
/** While announced, the time until which it holds others back. */
export const HOLDS_UNTIL = 3;
/**
 * While granted: the GPU on which other libraries queue work under the lease, plus the stream's number shifted left.
 */
export const STREAM = 3;
export const STREAM_SHIFT = 5;
/** Doubles: the range in bytes. */
export const BEGIN = 4;
export const END = 6;

// A vector's header. Its first word is the header lock.
const HEADERS = RECORDS + native.session.threadLimit * RECORDS_PER_THREAD * RECORD_WORDS;
export const HEADER_WORDS = 32;
/**
 * Tells whether the vector may have changed. A writer increments it before scanning the records, and the addon does
 * after a resize or a dispose. A reader that still sees the epoch of its last read may skip the header lock and the
 * addon. docs/architecture.md has its other uses.
 */
export const EPOCH = 1;
/** How often EPOCH has wrapped around. */
export const ERA = 2;
/** Twice the number of vectors that the slot has served before, plus DISPOSED once this one is. */
export const STATE = 3;
export const DISPOSED = 1;
/**
 * The requests at the head of a queue sleep on this word, and it is notified when a lease or an announcement ends. See
 * wait-words.ts.
 */
export const WAIT_WORD = 4;
/**
 * Bit N is set if a thread whose index is N modulo 32 may have records for the vector. Scans skip the other threads.
 */
export const INTERESTED = 5;
/** The addon's summary of the extents. With UNIFORM, the low bits are the devices where all of it is valid. */
export const SUMMARY = 6;
/** `keepOn` names a device, so every write lease ends by queuing a copy there. */
export const HAS_KEEP_ON_COPY = 1 << 26;
export const HOST_MIRRORED = 1 << 27;
export const UNIFORM = 1 << 28;
/** Valid on the host, and no queued work writes it there. */
export const HOST_READABLE = 1 << 29;
/** Valid on the host alone, and no queued work touches it there. */
export const HOST_WRITABLE = 1 << 30;
/** Changes when the host mirror is freed or moves, so that threads drop their cached buffer over it. */
export const HOST_VERSION = 7;
/** A double. */
export const BYTE_LENGTH = 8;
/** The number of the `transfer()` handle that has not been attached yet, or 0. */
export const OFFER = 10;
/** A lock for each device, which a thread holds while it queues copies to that device. */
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
