import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { Claim, OVERWRITE, READ } from '../lease/claim.js';
import { DONE, native, type Status } from '../native/calls.js';
import { type ByteRange, deviceOfData, devicesIn, validMask } from '../residency/extents.js';
import type { Outcome } from '../residency/refresh.js';
import { whenFresh } from '../residency/refresh.js';
import { recordedScratch } from '../run/allocate.js';
import { type Plan, recordBuiltin } from '../run/builtin.js';
import { planFlatCopy } from '../run/copy-plan.js';
import { tryReadOnce } from '../run/fast-operation.js';
import { runOperation } from '../run/operation.js';
import { recordedDevice, recorder } from '../run/recording.js';
import type { DType, HostArray } from '../types/dtypes.js';
import { asUserArray, checkArrayType, checkSameType, newArray, type UserArray } from '../types/elements.js';
import { decode, encode } from '../types/layout.js';
import { isReadonlyArray, refuseWrite } from '../types/readonly-arrays.js';
import { run, type Steps, Wait } from '../wait/steps.js';
import { checkSameLength, copyFromArray, copyOutNow, copyToArray } from './arrays.js';
import { chosenDevice, type PlacedOptions } from './device-option.js';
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
  if (!tryReadOnce(claim, step)) run(runOperation([claim], undefined, wait, step));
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
  const holders = devicesIn(validMask(source));
  const from = holders.length === 0 || holders.includes(device) ? device : holders[0];
  return whenFresh([source], from, blocking, () =>
    native.operations.copy(
      target.storage.id,
      target.begin,
      device,
      source.storage.id,
      source.begin,
      from,
      source.bytes,
      !blocking,
    ),
  );
}

/** In a graph a copy is a kernel. Between ranges that overlap it is two, through a vector that the graph keeps. */
function recordCopy(target: Claim, source: Claim, elementBytes: number, named: number | undefined): void {
  const recordKernel = (to: Claim, from: Claim, dispose?: () => void): void => {
    const plan: Plan = (device) => {
      checkSameLength(to, from.bytes, elementBytes);
      return to.storage.id === from.storage.id && to.begin === from.begin ? [] : planFlatCopy(to, from, device);
    };
    recordBuiltin([to, from], plan, named, { dispose });
  };
  const { bytes } = source;
  const distance = target.storage.id === source.storage.id ? Math.abs(target.begin - source.begin) : Infinity;
  if (distance === 0 || distance >= bytes) {
    recordKernel(target, source);
    return;
  }
  recordedDevice(named);
  const between = recordedScratch(bytes);
  recordKernel(new Claim(between, 0, bytes, OVERWRITE), source, () => between.dispose());
  recordKernel(target, new Claim(between, 0, bytes, READ));
}

function userArrayFor(region: Region, value: unknown, name: string): UserArray {
  const array = asUserArray(value) ?? fail('ARGUMENT', `${name} must be a typed array, not ${show(value)}.`);
  checkArrayType(array, region.layout, name);
  return array;
}

export function* copyFrom(region: Region, source: unknown, options: PlacedOptions, blocking: boolean): Steps<void> {
  const target = region.claim(OVERWRITE);
  const { size } = region.layout;
  const wait = Wait.from(options, blocking);
  const other = asRegion(source);
  if (!other) {
    const { memory } = userArrayFor(region, source, 'the source, if it is no UVec,');
    const check = (): void => checkSameLength(target, memory.byteLength, size);
    target.resolve();
    check();
    return yield* copyFromArray(target, memory, yield* chosenDevice(options, wait), wait, check);
  }
  checkSameType(other.layout, region.layout, 'the source');
  const origin = other.claim(READ);
  checkSameLength(target.resolve(), origin.resolve().bytes, size);
  const device = yield* chosenDevice(options, wait);
  if (recorder.calls) return recordCopy(target, origin, size, device);
  yield* runOperation([target, origin], device, wait, () => {
    checkSameLength(target, origin.bytes, size);
    return copyRange(target, origin, device ?? deviceOfData([target, origin]), blocking);
  });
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
