// Copying elements into and out of a vector.
import { HOST, startNamedDevice } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { type Claim, NO_RECORD, OVERWRITE, overlap, READ } from '../lease/claim.js';
import { CachedLease, releaseFast } from '../lease/fast-paths.js';
import { DONE, native, type Status } from '../native/calls.js';
import { type ByteRange, lowestDevice, uniformlyValid, validMask } from '../residency/extents.js';
import { type Outcome, whenFresh } from '../residency/refresh.js';
import { checkSameLength, copyFromArray, copyOutNow, copyToArray } from '../run/arrays.js';
import type { Command } from '../run/command.js';
import { planFlatCopy, planScratchCopy } from '../run/copy-plan.js';
import { runOperation } from '../run/operation.js';
import { Packet } from '../run/packet.js';
import { Plan } from '../run/plan.js';
import { tryReadLease } from '../run/shortcuts.js';
import { submit } from '../run/submit.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { asUserArray, checkArrayType, checkSameType, newArray, type UserArray } from '../types/elements.js';
import { decode, encode } from '../types/layout.js';
import { isReadonlyArray, refuseWrite } from '../types/readonly-arrays.js';
import { needsJob, run, type Steps, Wait } from '../wait/steps.js';
import { asRegion, type Region } from './region.js';

export function* get(region: Region, index: number, wait: Wait): Steps<unknown> {
  const bytes = Buffer.allocUnsafe(region.layout.size);
  yield* copyToArray(region.elementClaim(index, READ), wait, () => bytes);
  return decode(region.layout, bytes);
}

const oneElement = new Uint8Array(new ArrayBuffer(256));
const oneElementView = new DataView(oneElement.buffer);

/** The blocking form. Without a timeout it needs no generator and no buffer of its own. */
export function getNow(region: Region, index: number, wait: Wait): unknown {
  const { layout } = region;
  if (wait !== Wait.BLOCKING || layout.size > oneElement.length) return run(get(region, index, wait));
  const claim = region.elementClaim(index, READ);
  let value: unknown;
  const step = (): Status => {
    const status = copyOutNow(claim, oneElement);
    if (status === DONE) value = layout.read(oneElementView, 0);
    return status;
  };
  const { storage, begin, end } = claim;
  const record = tryReadLease(new CachedLease(storage, begin, end, storage.byteLength), step);
  if (record === NO_RECORD) run(runOperation([claim], undefined, wait, step));
  else releaseFast(record, storage);
  return value;
}

export function set(region: Region, index: number, value: unknown, wait: Wait): Steps<void> {
  region.checkWritable();
  const claim = region.elementClaim(index, OVERWRITE);
  return copyFromArray(claim, encode(region.layout, value), wait.stream?.device, wait, () => {});
}

/**
 * A step that copies from a mirror that holds all of the source. If none does, it first refreshes the source on
 * `device`.
 */
export function copyRange(target: ByteRange, source: Claim, device: number, blocking: boolean): Outcome {
  const { storage, begin, bytes } = source;
  const holders = uniformlyValid(storage) || validMask(source);
  const from = holders === 0 || holders & (1 << device) ? device : lowestDevice(holders);
  const isJob = !blocking && needsJob(bytes);
  const copy = (): Status =>
    native.operations.copy(target.storage.id, target.begin, device, storage.id, begin, from, bytes, isJob);
  return whenFresh([source], from, blocking, copy);
}

/** The driver makes the copy. It takes kernels only in a graph, and on a GPU between ranges that overlap. */
function copying(target: Claim, source: Claim, elementBytes: number, wait: Wait): Command {
  const claims = [target, source];
  return {
    claims,
    direct(device) {
      checkSameLength(target, source.bytes, elementBytes);
      return device !== HOST && overlap(target, source) ? undefined : copyRange(target, source, device, wait.blocking);
    },
    plan(device) {
      checkSameLength(target, source.bytes, elementBytes);
      const plan = new Plan(device, claims);
      if (!overlap(target, source)) planFlatCopy(plan, plan.whole(0), plan.whole(1));
      else if (target.begin !== source.begin) planFlatCopy(plan, plan.whole(0), planScratchCopy(plan, plan.whole(1)));
      else plan.packet = new Packet([], claims.length); // nothing moves, but a damaged source is still an error
      return plan;
    },
  };
}

function userArrayFor(region: Region, value: unknown, name: string): UserArray {
  const array = asUserArray(value) ?? fail('ARGUMENT', `${name} must be a typed array, not ${show(value)}.`);
  checkArrayType(array, region.layout, name);
  return array;
}

export function* copyFrom(region: Region, source: unknown, wait: Wait): Steps<void> {
  const target = region.claim(OVERWRITE);
  const { size } = region.layout;
  const other = asRegion(source);
  if (!other) {
    const { memory } = userArrayFor(region, source, 'the source, if it is no UVec,');
    const check = (): void => checkSameLength(target, memory.byteLength, size);
    target.resolve();
    check();
    yield* startNamedDevice(wait);
    return yield* copyFromArray(target, memory, wait.device, wait, check);
  }
  checkSameType(other.layout, region.layout, 'the source');
  const origin = other.claim(READ);
  // Two lengths of one vector would be from two moments.
  const isItself = target.storage.key === origin.storage.key && target.followsLength && origin.followsLength;
  if (!isItself) checkSameLength(target.resolve(), origin.resolve().bytes, size);
  yield* submit(copying(target, origin, size, wait), wait);
}

export function copyTo(region: Region, target: unknown, wait: Wait): Steps<void> {
  const { memory } = userArrayFor(region, target, 'the target');
  if (isReadonlyArray(memory)) refuseWrite('copyTo()');
  const source = region.range();
  const provide = (): NodeJS.TypedArray => {
    checkSameLength(source, memory.byteLength, region.layout.size);
    return memory;
  };
  provide();
  return copyToArray(source, wait, provide);
}

export function* toTypedArray(region: Region, wait: Wait): Steps<HostArray<DType>> {
  const source = region.range();
  const { layout } = region;
  let array = newArray(layout, source.bytes / layout.size);
  yield* copyToArray(source, wait, () => {
    if (array.length !== source.bytes / layout.size) array = newArray(layout, source.bytes / layout.size);
    return (asUserArray(array) as UserArray).memory;
  });
  return array;
}
