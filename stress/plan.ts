// What a run is to do, and the sizes that all its threads agree on.
import type { Device, UVec } from 'uvec';
import { PROFILES, type ProfileName } from './profiles.js';

export type Vector = UVec<'uint32'>;

export interface Plan {
  profile: ProfileName;
  /** The run lasts until it has reached all of these three. */
  seconds: number;
  operations: number;
  kills: number;
  threads: number;
  /** GPUs, real or emulated. The host always takes part. */
  devices: Device[];
  seed: number;
  killsPerSecond: number;
  /** The share of device operations that have a fault injected ahead of them. */
  faults: number;
  /** Scales paging down, so that the shared vectors span many pieces. */
  pieceBytes?: number | undefined;
  /** For the files that the run writes. */
  folder: string;
}

/** What the user chooses. */
export type Request = Omit<Plan, 'folder'>;

/** The most shared vectors, and the ledger's entries for each: few, so that threads meet and checks are cheap. */
export const VECTORS = 16;
export const LENGTH = 128;

/** How many async operations a thread runs at once, and how many shared ranges each may touch. */
export const LANES = 3;
export const TARGETS = 2;

/** Elements of one shared vector. */
export interface Range {
  readonly vector: number;
  readonly begin: number;
  readonly end: number;
}

export function overlap(a: Range, b: Range): boolean {
  return a.vector === b.vector && a.begin < b.end && b.begin < a.end;
}

export function isEmulated(device: Device): boolean {
  return device.startsWith('emu:');
}

/** The GPU that has spells of a memory limit. */
export function squeezedDevice({ devices }: Plan): Device {
  return devices[devices.length - 1];
}

/** The GPU that is lost again and again, if any. */
export function lostDevice({ devices, profile }: Plan): Device | undefined {
  return PROFILES[profile].losesDevices ? devices.filter(isEmulated).at(-1) : undefined;
}

/** Touched at once, so that it does not show as growth later. */
export function sharedMemory(bytes: number): SharedArrayBuffer {
  const buffer = new SharedArrayBuffer(bytes);
  new Uint8Array(buffer).fill(0);
  return buffer;
}

/** Where the vectors are published, each under its number. */
export function socketOf({ folder }: Plan): string {
  return `${folder}/socket`;
}
