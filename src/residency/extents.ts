// What is valid where, and what follows from that: the device on which an operation runs.
import { DEVICE_COUNT, HOST } from '../device/devices.js';
import { READ, toOperands } from '../lease/claim.js';
import { LOSS_COUNT, SUMMARY, UNIFORM, words } from '../lease/control-block.js';
import type { Storage } from '../lease/storage.js';
import { native } from '../native/calls.js';

const HOST_BIT: number = 1 << HOST;
export const ALL_DEVICES: number = (1 << DEVICE_COUNT) - 1;
const POISONED = 1 << 30;

export interface ByteRange {
  readonly storage: Storage;
  readonly begin: number;
  readonly end: number;
}

export function contentsOf(storage: Storage): ByteRange {
  return { storage, begin: 0, end: storage.byteLength };
}

export interface Extent {
  readonly begin: number;
  readonly end: number;
  /** A mask of devices. It counts work that is still queued. */
  readonly valid: number;
  /** The device to copy it from. */
  readonly source: number;
  readonly poisoned: boolean;
}

let described = new Float64Array(3 * 64);

export function extentsOf({ storage, begin, end }: ByteRange): Extent[] {
  let count = native.residency.describe(storage.id, begin, end, described);
  while (count * 3 > described.length) {
    described = new Float64Array(count * 6);
    count = native.residency.describe(storage.id, begin, end, described);
  }
  const extents: Extent[] = [];
  for (let at = 0; at < count * 3; at += 3) {
    extents.push({
      begin: at === 0 ? begin : described[at - 3],
      end: described[at],
      valid: described[at + 1] & ALL_DEVICES,
      source: described[at + 2],
      poisoned: (described[at + 1] & POISONED) !== 0,
    });
  }
  return extents;
}

/** The devices that hold all of the vector, if every part of it is alike. Otherwise 0. It makes no native call. */
export function uniformlyValid({ header }: Storage): number {
  const summary = words[header + SUMMARY];
  return summary & UNIFORM && words[LOSS_COUNT] === 0 ? summary & ALL_DEVICES : 0;
}

export function devicesIn(mask: number): number[] {
  const devices: number[] = [];
  for (let left = mask; left !== 0; left &= left - 1) devices.push(lowestDevice(left));
  return devices;
}

export function lowestDevice(mask: number): number {
  return 31 - Math.clz32(mask & -mask);
}

/** The devices that hold all of the range. */
export function validMask(range: ByteRange): number {
  if (range.begin === range.end) return HOST_BIT;
  return extentsOf(range).reduce((mask, { valid, poisoned }) => (poisoned ? 0 : mask & valid), ALL_DEVICES);
}

const weights = new Float64Array(DEVICE_COUNT);

/** Gives the heaviest device so far. */
function weigh(valid: number, bytes: number, heaviest: number): number {
  let best = heaviest;
  for (let left = valid & ~HOST_BIT; left !== 0; left &= left - 1) {
    const device = lowestDevice(left);
    weights[device] += bytes;
    if (weights[device] > weights[best]) best = device;
  }
  return best;
}

/**
 * `deviceOfData` for the usual case, which needs no weighing: every vector is alike throughout, and one GPU at most
 * holds any. Otherwise undefined.
 */
export function plainDeviceOf(ranges: readonly ByteRange[]): number | undefined {
  let gpus = 0;
  for (let i = 0; i < ranges.length; i++) {
    const valid = uniformlyValid(ranges[i].storage);
    if (valid === 0) return undefined;
    if (ranges[i].begin !== ranges[i].end) gpus |= valid & ~HOST_BIT;
  }
  return (gpus & (gpus - 1)) === 0 ? lowestDevice(gpus || HOST_BIT) : undefined;
}

/** The GPU that holds most of the ranges' valid bytes, if any holds some. */
export function busiestGpu(ranges: readonly ByteRange[]): number | undefined {
  const sole = plainDeviceOf(ranges);
  if (sole !== undefined) return sole === HOST ? undefined : sole;
  let best = HOST;
  weights.fill(0);
  for (let i = 0; i < ranges.length; i++) {
    const range = ranges[i];
    const everywhere = uniformlyValid(range.storage);
    if (everywhere !== 0) best = weigh(everywhere, range.end - range.begin, best);
    else for (const { valid, begin, end } of extentsOf(range)) best = weigh(valid, end - begin, best);
  }
  return best === HOST ? undefined : best;
}

/** Only a paged vector has some of its bytes on a GPU that may have no room for the rest. */
export function isPartlyOn(gpu: number, { storage }: ByteRange): boolean {
  return uniformlyValid(storage) === 0 && native.residency.pieceBytes(storage.id, gpu) > 0;
}

/** Where work runs if no device is named. */
export function deviceOfData(ranges: readonly ByteRange[]): number {
  const gpu = busiestGpu(ranges);
  if (gpu === undefined) return HOST;
  for (let i = 0; i < ranges.length; i++) {
    if (!isPartlyOn(gpu, ranges[i])) continue;
    const operands = toOperands(ranges.map(({ storage, begin, end }) => ({ storage, begin, end, mode: READ })));
    return native.memory.hasRoomFor(gpu, operands, ranges.length) ? gpu : HOST;
  }
  return gpu;
}
