// Header locks and copy locks. A lock is one word:
//
//   FREE
//   a thread's token               it holds the lock
//   a thread's token + CONTENDED   and others sleep on the word
//
// What a lock guards changes in one store or one native call, so a dead holder's lock can simply be taken over.
import type { Mutex } from 'async-mutex';
import { load } from '../native/addon.js';
import { type Steps, Wait } from '../wait/steps.js';
import { isAlive, threadToken, words } from './control-block.js';
import { SLEEP_MS, sleepWhile } from './wait-words.js';

const FREE = 0;
const CONTENDED = 1;
const SPINS = 300;

export function tryLock(word: number): boolean {
  return Atomics.compareExchange(words, word, FREE, threadToken) === FREE;
}

export function lock(word: number): void {
  if (!tryLock(word)) lockContended(word);
}

/** One sleeper is enough to wake, unless some only watch the lock and so would not pass the wake-up on. */
export function unlock(word: number, sleepersToWake = 1): void {
  if (Atomics.exchange(words, word, FREE) & CONTENDED) Atomics.notify(words, word, sleepersToWake);
}

/** The value to sleep on, or FREE if it is worth trying again at once. */
function contend(word: number): number {
  const held = Atomics.load(words, word);
  if (held === FREE) return FREE;
  // No lock is taken twice, so one of our own was left by code that a `vm` timeout or the like cut short.
  const holder = held & ~CONTENDED;
  if (holder === threadToken || !isAlive(holder)) {
    if (Atomics.compareExchange(words, word, held, FREE) === held) Atomics.notify(words, word);
    return FREE;
  }
  return Atomics.compareExchange(words, word, held, held | CONTENDED) === held ? held | CONTENDED : FREE;
}

function lockContended(word: number): void {
  for (let spins = 0; spins < SPINS; spins++) {
    if (Atomics.load(words, word) === FREE && tryLock(word)) return;
  }
  // Others may still be asleep, so from here on the lock is taken as contended.
  while (Atomics.compareExchange(words, word, FREE, threadToken | CONTENDED) !== FREE) {
    const held = contend(word);
    if (held !== FREE) Atomics.wait(words, word, held, SLEEP_MS);
  }
}

// Of a thread's async callers, one at a time watches a lock.
const watchers = new Map<number, Mutex>();

/** The async way to wait for a lock. It is not taken: no lock is held while the event loop turns. */
export function* awaitUnlocked(word: number): Steps<void> {
  const library: typeof import('async-mutex') = load('async-mutex'); // most threads never need it
  const mutex = watchers.get(word) ?? new library.Mutex();
  watchers.set(word, mutex);
  yield mutex.acquire();
  try {
    const isHeld = (): boolean => contend(word) !== FREE;
    yield* sleepWhile(word, isHeld, Wait.ASYNC, Infinity, () => contend(word) || -1);
  } finally {
    mutex.release();
    if (!mutex.isLocked()) watchers.delete(word);
  }
}
