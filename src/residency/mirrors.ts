// What mirrors a vector has, how large they are, and where its next storage belongs.
import { HOST } from '../device/devices.js';
import { statusOf } from '../device/status.js';
import type { Storage } from '../lease/storage.js';
import { native, type Status } from '../native/calls.js';
import { type ByteRange, deviceOfData, lowestDevice, uniformlyValid } from './extents.js';

const described = new Float64Array(5);
/** The fields of `described`. MIRRORED is the mask of the devices that have a mirror. */
const [CAPACITY, HOME, IS_PAGED, MIRRORED, ROOM] = described.keys();

function describe({ id }: Storage, field: number): number {
  native.storage.describeStorage(id, described);
  return described[field];
}

export const capacityOf = (storage: Storage): number => describe(storage, CAPACITY);
export const isPaged = (storage: Storage): boolean => describe(storage, IS_PAGED) === 1;
/** Returns the capacity, or less if a paged mirror has fewer addresses. */
export const roomOf = (storage: Storage): number => describe(storage, ROOM);

/**
 * The device on which a vector grows: the one that holds most of it. An empty vector stays where it was made, unless
 * that GPU is lost.
 */
export function homeOf(range: ByteRange): number {
  if (range.end > range.begin) return deviceOfData([range]);
  const home = describe(range.storage, HOME);
  return statusOf(home) === 'lost' ? (liveKeepOnDevice(range.storage) ?? HOST) : home;
}

/** Of a vector with more extents, only the last are weighed, so that an append costs the same however many it has. */
const MOST_WEIGHED_EXTENTS = 64;

export function homeOfVector(storage: Storage): number {
  const mirrored = describe(storage, MIRRORED);
  const only = lowestDevice(mirrored);
  if (mirrored === 1 << only && storage.byteLength > 0) return only;
  const begin = uniformlyValid(storage) ? 0 : native.residency.beginOfLastExtents(storage.id, MOST_WEIGHED_EXTENTS);
  return homeOf({ storage, begin, end: Math.max(begin, storage.byteLength) });
}

/** The device on which new storage for the vector needs a mirror. */
export function liveKeepOnDevice({ id }: Storage): number | undefined {
  const device = native.residency.keptOn(id);
  return device === null || statusOf(device) === 'lost' ? undefined : device;
}

/** A keepOn copy takes its memory at once, since a write cannot be refused for the want of it. */
export function makeWholeMirror(storage: Storage, device: number, bytes = storage.byteLength): Status {
  return native.residency.makeMirror(storage.id, device, 0, bytes);
}
