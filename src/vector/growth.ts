// Changing a vector's length, capacity and storage while other threads hold handles, views and leases.

import { type DeviceOption, startNamedDevice } from '../device/devices.js';
import { checkBoolean } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { type Names, optionNames } from '../errors/options.js';
import { Claim, claimEverything, claimTail, READ, TO_LENGTH } from '../lease/claim.js';
import { HAS_KEEP_ON_COPY, SUMMARY, words } from '../lease/control-block.js';
import type { Storage } from '../lease/storage.js';
import { DONE, native, type Status } from '../native/calls.js';
import type { ByteRange } from '../residency/extents.js';
import { capacityOf, homeOfVector, isPaged, liveKeepOnDevice, makeWholeMirror, roomOf } from '../residency/mirrors.js';
import { isPublished, Move, mayBeMapped } from '../residency/move.js';
import type { Outcome } from '../residency/refresh.js';
import { withArraySource } from '../run/arrays.js';
import { runOperation } from '../run/operation.js';
import { checkSameType } from '../types/elements.js';
import type { Steps, Wait } from '../wait/steps.js';
import { copyRange } from './contents.js';
import { checkSize, toUserArray } from './create.js';
import { asRegion, type Region, regionOf } from './region.js';
import { Reshaping, type TargetSize } from './reshaping.js';

export interface ResizeOptions extends DeviceOption {
  /** Keep the elements. True by default. */
  preserve?: boolean;
  /** Set the elements that are not kept to zero. True by default. */
  zero?: boolean;
}

export const RESIZE_OPTIONS: Names = optionNames('preserve', 'zero');

function wholeStorage(region: Region): Storage {
  region.checkWritable();
  const storage = region.live();
  if (!region.whole) fail('ARGUMENT', 'only a whole vector can change its size or swap, and this is a view.');
  return storage;
}

/** The capacity grows by half at least, so that growing in small steps copies each element only a few times. */
function grownCapacity(capacity: number, needed: number, elementBytes: number): number {
  return needed <= capacity ? capacity : Math.max(needed, Math.ceil((capacity / elementBytes) * 1.5) * elementBytes);
}

/** What a vector becomes so that it has the memory for `end` bytes. It keeps its length. */
export function withRoomFor(storage: Storage, end: number, elementBytes: number): TargetSize {
  const { byteLength } = storage;
  const capacity = grownCapacity(capacityOf(storage), end, elementBytes);
  return { byteLength, capacity, kept: byteLength, backed: [byteLength, end] };
}

/**
 * Gives a paged vector the addresses for a size, and tells whether it has them. It is an operation of its own,
 * because nothing of the vector could be spilled under its lease to make room for the growth.
 */
function* relocate(reshaping: Reshaping, size: TargetSize, wait: Wait): Steps<boolean> {
  let status: Status | undefined;
  if (!isPaged(reshaping.claim.storage)) return false;
  yield* runOperation([claimEverything(reshaping.claim.storage)], undefined, wait, () => {
    status = reshaping.relocate(size);
    return status ?? DONE;
  });
  return status === DONE;
}

function* reshape(
  storage: Storage,
  wait: Wait,
  decide: (byteLength: number, capacity: number) => TargetSize,
): Steps<void> {
  const { device } = wait;
  yield* startNamedDevice(wait);
  const reshaping = new Reshaping(claimEverything(storage), device, wait.blocking);
  const wanted = (): TargetSize => decide(storage.byteLength, capacityOf(storage));
  const onlyGrows = (size: TargetSize): boolean =>
    size.kept === storage.byteLength && size.capacity >= capacityOf(storage);
  let outcome: Outcome | undefined;
  try {
    // A paged vector grows under a lease on its tail, and so does not wait for readers.
    while (isPaged(storage) && onlyGrows(wanted())) {
      const contents =
        device !== undefined && wanted().bringsContents !== undefined ? [new Claim(storage, 0, TO_LENGTH, READ)] : [];
      yield* runOperation([claimTail(storage), ...contents], device, wait, () => {
        const size = wanted();
        outcome = onlyGrows(size) ? reshaping.stepInPlace(size, device ?? homeOfVector(storage)) : undefined;
        return outcome ?? DONE;
      });
      if (outcome !== undefined || !(yield* relocate(reshaping, wanted(), wait))) break;
    }
    if (outcome === undefined) yield* runOperation([reshaping.claim], device, wait, () => reshaping.step(wanted()));
  } finally {
    reshaping.dispose();
  }
}

export function resize(
  region: Region,
  length: number,
  wait: Wait,
  { preserve = true, zero = true }: ResizeOptions = {},
): Steps<void> {
  const storage = wholeStorage(region);
  const byteLength = checkSize(length, 'the length', region.layout);
  checkBoolean(preserve, 'preserve');
  checkBoolean(zero, 'zero');
  return reshape(storage, wait, (old, capacity) => ({
    byteLength,
    capacity: grownCapacity(capacity, byteLength, region.layout.size),
    kept: preserve ? Math.min(old, byteLength) : 0,
    zero,
  }));
}

export function reserve(region: Region, wanted: number, wait: Wait): Steps<void> {
  const storage = wholeStorage(region);
  const bytes = checkSize(wanted, 'the capacity', region.layout);
  let grows = false; // it stays so while the contents are brought, when the capacity has changed already
  return reshape(storage, wait, (byteLength, capacity) => {
    grows ||= bytes > capacity;
    const backed = [grows ? 0 : Math.min(byteLength, bytes), bytes] as const;
    return { byteLength, capacity: Math.max(capacity, bytes), kept: byteLength, backed, bringsContents: grows };
  });
}

export function shrinkToFit(region: Region, wait: Wait): Steps<void> {
  let shrinks = false;
  return reshape(wholeStorage(region), wait, (byteLength, capacity) => {
    shrinks ||= byteLength < capacity;
    return { byteLength, capacity: byteLength, kept: byteLength, bringsContents: shrinks };
  });
}

interface Addition {
  readonly claims: readonly Claim[];
  bytes(): number;
  write(target: ByteRange, device: number): Outcome;
}

function* appendTo(region: Region, addition: Addition, wait: Wait): Steps<number> {
  const { device } = wait;
  const storage = region.held();
  const { size } = region.layout;
  const reshaping = new Reshaping(claimEverything(storage), device, wait.blocking);
  let index: number | undefined;
  let target: TargetSize | undefined;
  const step = (mayGrow: boolean): Outcome => {
    const begin = storage.byteLength;
    const end = checkSize((begin + addition.bytes()) / size, 'the length', region.layout);
    const on = device ?? homeOfVector(storage);
    const fits = end <= roomOf(storage);
    // A keepOn copy that is paged needs memory for the new elements too.
    if (!fits || words[storage.header + SUMMARY] & HAS_KEEP_ON_COPY) {
      target = withRoomFor(storage, end, size);
      const status = mayGrow ? reshaping.step(target) : reshaping.stepInPlace(target, on);
      if (status === undefined && !fits) return DONE;
      if (status !== undefined && status !== DONE) return status;
    }
    const outcome = addition.write({ storage, begin, end }, on);
    if (outcome !== DONE) return outcome;
    native.storage.resize(storage.id, end, end, on); // last: until now nobody could see the new elements
    index = begin / size;
    return DONE;
  };
  try {
    // A lease on what lies past the length excludes other appenders, but no reader. Only growth into
    // new storage or addresses needs a lease on everything.
    do yield* runOperation([claimTail(storage), ...addition.claims], device, wait, () => step(false));
    while (index === undefined && (yield* relocate(reshaping, target as TargetSize, wait)));
    if (index === undefined) yield* runOperation([reshaping.claim, ...addition.claims], device, wait, () => step(true));
  } finally {
    reshaping.dispose();
  }
  return index as number;
}

export function* append(region: Region, source: unknown, wait: Wait): Steps<number> {
  const storage = wholeStorage(region);
  const other = asRegion(source);
  if (other) {
    checkSameType(other.layout, region.layout, 'the source');
    const origin = other.claim(READ);
    const write: Addition['write'] = (target, on) => copyRange(target, origin, on, wait.blocking);
    yield* startNamedDevice(wait);
    return yield* appendTo(region, { claims: [origin], bytes: () => origin.bytes, write }, wait);
  }
  const { memory } = yield* toUserArray(source, region.layout, wait);
  const { byteLength } = memory;
  yield* startNamedDevice(wait);
  const near = (): number => wait.device ?? homeOfVector(storage);
  return yield* withArraySource(memory, near, wait, (write) =>
    appendTo(region, { claims: [], bytes: () => byteLength, write }, wait),
  );
}

export function* swap(region: Region, other: unknown, wait: Wait): Steps<void> {
  const partner = regionOf(other, 'the other vector');
  const pair = [wholeStorage(region), wholeStorage(partner)];
  checkSameType(partner.layout, region.layout, 'the other vector');
  const moves = pair.map((storage) => new Move(storage, wait.blocking));
  const step = (): Status => {
    const prepared: Move[] = [];
    for (let at = 0; at < 2 && pair[0].id !== pair[1].id; at++) {
      const [incoming, keeper] = [pair[at], pair[1 - at]];
      // Each vector stays kept where it was, so the storage that it gets needs a mirror there.
      const device = liveKeepOnDevice(keeper);
      const isCopied = mayBeMapped(incoming) || isPublished(keeper);
      const status = isCopied
        ? moves[at].prepare(keeper)
        : device === undefined
          ? DONE
          : makeWholeMirror(incoming, device);
      if (status !== DONE) return status;
      if (isCopied) prepared.push(moves[at]);
    }
    for (const move of prepared) move.commit();
    native.storage.swap(pair[0].id, pair[1].id);
    return DONE;
  };
  try {
    yield* runOperation([moves[0].claim, moves[1].claim], undefined, wait, step);
  } finally {
    for (const move of moves) move.dispose();
  }
}
