// What operations do under a host lease. There the ledger is exact, since nobody else may write.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Lane, Target } from './lane.js';
import { OPEN, SPOILED } from './ledger.js';

const neverRung = new Int32Array(new SharedArrayBuffer(4));

export function sleep(ms: number): void {
  Atomics.wait(neverRung, 0, 0, ms);
}

/** Now and then a lease lingers, so that other threads and lanes run into it. */
function lingers(lane: Lane): boolean {
  return lane.random.oneIn(lane.blocking ? 1024 : 4);
}

function afterPause(lane: Lane, finish: () => void): Promise<void> | undefined {
  if (!lane.blocking) return nextTurn().then(finish);
  sleep(0.1);
  finish();
  return undefined;
}

export function holdRead(lane: Lane, { range }: Target, array: ArrayLike<number>): Promise<void> | undefined {
  const { checker } = lane;
  lane.granted();
  const since = checker.ledger.now();
  checker.checkRead(range, array, checker.floors(range), since, 'stale-read');
  if (!lingers(lane)) return undefined;
  const seen = Array.from(array);
  return afterPause(lane, () => {
    checker.checkKept(range, array, seen, false);
    checker.checkAlone(range, since, false);
  });
}

/** Writes half of the range, perhaps lingers, and writes the rest. */
export function holdWrite(
  lane: Lane,
  { range }: Target,
  array: Uint32Array,
  mode: 'write' | 'overwrite',
): Promise<void> | undefined {
  const { checker } = lane;
  const { ledger } = checker;
  lane.granted();
  if (mode === 'write') checker.checkRead(range, array, checker.floors(range), ledger.now(), 'lost-write');
  const stamp = ledger.begin(range, OPEN);
  ledger.raiseFloors(range, stamp);
  const half = array.length >> 1;
  array.fill(stamp, 0, half);
  const finish = (): undefined => {
    array.fill(stamp, half);
    checker.checkKept(range, array, new Array(array.length).fill(stamp), true);
    checker.checkAlone(range, stamp, true);
    ledger.end(stamp);
  };
  return lingers(lane) ? afterPause(lane, finish) : finish();
}

/** Writes half of the range. The caller must see to it that the lease ends in poison. */
export function spoil(lane: Lane, { range }: Target, array: Uint32Array): void {
  const { ledger } = lane.checker;
  lane.granted();
  const stamp = ledger.begin(range, SPOILED);
  ledger.expectPoison(range);
  ledger.raiseFloors(range, stamp);
  array.fill(stamp, 0, (array.length + 1) >> 1);
}
