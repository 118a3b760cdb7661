// Times in which the last GPU has too little room for the shared vectors, so that workers spill each other's mirrors.
import { setTimeout as delay } from 'node:timers/promises';
import { type Arena, type Device, memoryStats, setMemoryLimit, UVec } from 'uvec';
import type { Control } from './control.js';
import { codeOf, isInjected, isOverLimit } from './errors.js';
import type { Journal } from './journal.js';
import { LENGTH, type Plan, squeezedDevice, VECTORS } from './plan.js';
import { PROFILES } from './profiles.js';

const ROOM_BYTES = 0.75 * VECTORS * LENGTH * Uint32Array.BYTES_PER_ELEMENT;
const PROBE_MS = 200;
const SAMPLES = 8;
const SAMPLE_MS = 10;

/** For the small vectors that the main thread keeps there. */
const SPARE_BYTES = 2 ** 16;

/** For the whole run, in a profile that asks for it. */
export async function keepTight(plan: Plan, arena: Arena, journal: Journal, control: Control): Promise<void> {
  const { roomForVectors, blockLength } = PROFILES[plan.profile];
  if (roomForVectors === undefined) return;
  const roomBytes = roomForVectors * LENGTH * blockLength * Uint32Array.BYTES_PER_ELEMENT + SPARE_BYTES;
  await limitWhile(() => !control.stopped, roomBytes, plan, arena, journal);
}

/** One short spell. */
export function squeeze(plan: Plan, arena: Arena, journal: Journal): Promise<void> {
  return limitWhile(() => false, ROOM_BYTES, plan, arena, journal);
}

async function limitWhile(
  goOn: () => boolean,
  roomBytes: number,
  plan: Plan,
  arena: Arena,
  journal: Journal,
): Promise<void> {
  const device = squeezedDevice(plan);
  const limit = roomBytes + (arena.device === device ? arena.bytes : 0);
  setMemoryLimit(device, limit, { spill: true });
  try {
    do await checkWithin(limit, plan, journal);
    while (goOn());
  } finally {
    setMemoryLimit(device, Infinity);
  }
}

async function checkWithin(limit: number, plan: Plan, journal: Journal): Promise<void> {
  const device = squeezedDevice(plan);
  const inForce = await probe(plan, device);
  const samples: number[] = [];
  while (samples.length < SAMPLES) {
    samples.push(memoryStats(device).usedBytes);
    await delay(SAMPLE_MS);
  }
  // An allocation that began before the limit was set may still land after it, and stand until the next one.
  if (inForce && samples.filter((used) => used > limit).length > SAMPLES / 2)
    journal.report('over-limit', `${device} is limited to ${limit} bytes, and used ${samples.join(', ')}`);
}

/** A new limit evicts nothing by itself. Once an allocation has succeeded under it, the device is within it. */
async function probe(plan: Plan, device: Device): Promise<boolean> {
  try {
    (await UVec.fromAsync(new Uint32Array(1), { device, timeoutMs: PROBE_MS })).dispose();
    return true;
  } catch (error) {
    if (codeOf(error) === 'ERR_UVEC_TIMEOUT' || isOverLimit(error) || isInjected(error, plan)) return false;
    throw error;
  }
}
