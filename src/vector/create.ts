// New vectors. Memory is taken on the chosen device only.

import { type Device, deviceName, deviceNumber, HOST } from '../device/devices.js';
import type { StreamOption } from '../device/stream.js';
import { checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, type Names, optionNames } from '../errors/options.js';
import { TO_LENGTH } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { MAX_BYTES } from '../memory/limits.js';
import { native } from '../native/calls.js';
import { EXPOSED } from '../native/generated/layout.js';
import type { StorageSpec } from '../residency/new-storage.js';
import { allocate, allocateNow } from '../run/allocate.js';
import { fillFromArray } from '../run/arrays.js';
import { type ArrayPart, fillFromArrays, valuesIn } from '../run/joined-arrays.js';
import { checkNotRecording } from '../run/recording.js';
import type { DType } from '../types/dtypes.js';
import {
  asUserArray,
  checkArrayType,
  elementLayout,
  encodeRange,
  newArray,
  type UserArray,
} from '../types/elements.js';
import { encode, type Layout } from '../types/layout.js';
import { FINISHED, run, type Steps, Wait, yieldToEventLoop } from '../wait/steps.js';
import { Arena } from './arena.js';
import { fillNew, ZERO } from './fill.js';
import { checkKeepOn, keepOn } from './keep-on.js';
import { checkLabel } from './label.js';
import { Region } from './region.js';

export interface CreateOptions extends StreamOption {
  /** The arena's, if there is one, else `'cpu'` by default. */
  device?: Device;
  /** Room for this many elements. */
  capacity?: number;
  /** Take the memory from this, now and as it grows. */
  arena?: Arena;
  /** Its name in traces and diagnostics. */
  label?: string;
  /** Keep a copy on this device. See `UVec.keepOn`. */
  keepOn?: Device | null;
}

export const CREATE_OPTIONS: Names = optionNames('capacity', 'arena', 'label', 'keepOn');
export const FROM_OPTIONS: Names = optionNames(...CREATE_OPTIONS, 'dtype');

/** The bytes of `count` elements. */
export function checkSize(count: unknown, name: string, layout: Layout, min = 0): number {
  const bytes = checkInteger(count, name, min) * layout.size;
  if (bytes > MAX_BYTES) fail('LIMIT', `${name} is ${count} elements of ${layout.name}, past the limit of 64 TiB.`);
  return bytes;
}

export function ownerOf(storage: Storage, layout: Layout, writable = true): Region {
  native.storage.expose(storage.id);
  return ownerOfExposed(storage, layout, writable);
}

function ownerOfExposed(storage: Storage, layout: Layout, writable: boolean): Region {
  const region = new Region(storage, layout, 0, TO_LENGTH, writable);
  region.owner = true;
  return region;
}

type Initializer = (storage: Storage, device: number, isZeroed: boolean) => Steps<void>;

/** Checks the options of the calls that have no timeout. They may still have a stream. */
function blockingOn(options: CreateOptions | undefined): Wait {
  const { stream, device } = checkOptions(options, CREATE_OPTIONS);
  return options === undefined ? Wait.BLOCKING : Wait.fromChecked({ stream, device } as StreamOption, true);
}

function specOf(layout: Layout, length: number, options: CreateOptions | undefined, wait: Wait): StorageSpec {
  const { capacity: room = length, arena: given, label } = options ?? {};
  const arena = given === undefined ? undefined : Arena.anchorOf(given);
  const device = wait.device ?? (given ? deviceNumber(given.device) : HOST);
  if (given && deviceNumber(given.device) !== device)
    fail('ARGUMENT', `the arena is on ${given.device}, not on ${deviceName(device)}.`);
  const byteLength = checkSize(length, 'the length', layout);
  return {
    device,
    byteLength,
    capacity: checkSize(room, 'the capacity', layout, length),
    arena,
    label: checkLabel(label),
  };
}

function* create(
  layout: Layout,
  length: number,
  options: CreateOptions | undefined,
  wait: Wait,
  initialize: Initializer,
): Steps<Region> {
  checkNotRecording();
  const spec = specOf(layout, length, options, wait);
  const keptOn = checkKeepOn(options?.keepOn ?? null);
  let isZeroed = false;
  const onZeroed = (): void => {
    isZeroed = true;
  };
  const storage = wait.blocksToTheEnd ? allocateNow(spec, undefined, onZeroed) : yield* allocate(spec, wait, onZeroed);
  try {
    yield* initialize(storage, spec.device, isZeroed);
    if (keptOn !== undefined) yield* keepOn(storage, keptOn, wait);
  } catch (error) {
    storage.dispose();
    throw error;
  }
  return ownerOf(storage, layout);
}

export function uninitialized(dtype: DType, length: number, options: CreateOptions | undefined): Region {
  if (options?.keepOn !== undefined) return run(uninitializedSteps(dtype, length, options, blockingOn(options)));
  const layout = elementLayout(dtype);
  return ownerOfExposed(allocateNow(specOf(layout, length, options, blockingOn(options)), EXPOSED), layout, true);
}

export function uninitializedSteps(dtype: DType, length: number, options: CreateOptions, wait: Wait): Steps<Region> {
  return create(elementLayout(dtype), length, options, wait, () => FINISHED);
}

function filled(layout: Layout, length: number, element: Uint8Array, options?: CreateOptions): Steps<Region> {
  const wait = blockingOn(options);
  return create(layout, length, options, wait, (storage, device, isZeroed) =>
    isZeroed && element === ZERO ? FINISHED : fillNew(storage, element, device, wait),
  );
}

export function zeros(dtype: DType, length: number, options: CreateOptions | undefined): Steps<Region> {
  return filled(elementLayout(dtype), length, ZERO, options);
}

export function full(dtype: DType, length: number, value: unknown, options: CreateOptions | undefined): Steps<Region> {
  const layout = elementLayout(dtype);
  return filled(layout, length, encode(layout, value), options);
}

/** Checking this many bytes of values takes some milliseconds at most. */
const ENCODED_PER_TURN = 2 ** 17;

function* encodeAll(layout: Layout, source: Iterable<unknown>, wait: Wait): Steps<UserArray> {
  const slice = wait.blocking ? Infinity : Math.ceil(ENCODED_PER_TURN / layout.size);
  // The caller may change its array while the event loop turns, so a long one is copied first.
  const values = !Array.isArray(source) ? [...source] : source.length > slice ? source.slice() : source;
  const { length } = values;
  const array = { ...(asUserArray(newArray(layout, length)) as UserArray), layout };
  for (let at = 0; at < length; at += slice) {
    if (at > 0) yield* yieldToEventLoop(wait);
    encodeRange(array, values, at, Math.min(at + slice, length));
  }
  return array;
}

/** A typed array as it is; the values of any other iterable, each checked. */
export function* toUserArray(source: unknown, layout: Layout | undefined, wait: Wait): Steps<UserArray> {
  const array = asUserArray(source);
  if (array) {
    if (layout) checkArrayType(array, layout, 'the source');
    return layout ? { ...array, layout } : array;
  }
  if (typeof source !== 'object' || source === null || !(Symbol.iterator in source)) {
    fail('ARGUMENT', `the source must be a typed array, an array or an iterable, not ${show(source)}.`);
  }
  if (!layout) fail('ARGUMENT', "the source has no element type of its own. Give one, as in { dtype: 'float32' }.");
  return yield* encodeAll(layout, source as Iterable<unknown>, wait);
}

export function* from(source: unknown, wait: Wait, options?: CreateOptions & { dtype?: DType }): Steps<Region> {
  const dtype = options?.dtype;
  const wanted = dtype === undefined ? undefined : elementLayout(dtype);
  return yield* fromUserArray(yield* toUserArray(source, wanted, wait), wait, options);
}

/** The arrays' elements, one after another. */
export function fromParts(
  parts: readonly ArrayPart[],
  layout: Layout,
  wait: Wait,
  options: CreateOptions,
): Steps<Region> {
  for (const part of parts) checkArrayType(asUserArray(valuesIn(part)) as UserArray, layout, 'the source');
  const length = parts.reduce((sum, part) => sum + valuesIn(part).length, 0);
  return create(layout, length, options, wait, (storage, device) => fillFromArrays(storage, device, parts, wait));
}

export function fromUserArray(
  { memory, layout, length }: UserArray,
  wait: Wait,
  options?: CreateOptions,
): Steps<Region> {
  return create(layout, length, options, wait, (storage, device) => fillFromArray(storage, device, memory, wait));
}
