// How far one run has come, in a byte that the pool and the worker share.
//
//   WAITING → RUNNING → REPLYING      by the worker
//   WAITING, RUNNING → ABANDONED      by the pool
//
// So a run is either replied to or abandoned, never both. Piscina takes a reply to a task that it has aborted for an
// 'error' of the whole pool, and nobody would free the owners in it.

const WAITING = 0;
const RUNNING = 1;
const REPLYING = 2;
const ABANDONED = 3;

export function newStage(): Uint8Array {
  return new Uint8Array(new SharedArrayBuffer(1));
}

function move(stage: Uint8Array, from: number, to: number): boolean {
  return Atomics.compareExchange(stage, 0, from, to) === from;
}

export function tryStart(stage: Uint8Array): boolean {
  return move(stage, WAITING, RUNNING);
}

export function tryReply(stage: Uint8Array): boolean {
  return move(stage, RUNNING, REPLYING);
}

export function tryAbandon(stage: Uint8Array): boolean {
  return move(stage, WAITING, ABANDONED) || move(stage, RUNNING, ABANDONED);
}

export function isWaiting(stage: Uint8Array): boolean {
  return Atomics.load(stage, 0) === WAITING;
}

export function isReplying(stage: Uint8Array): boolean {
  return Atomics.load(stage, 0) === REPLYING;
}
