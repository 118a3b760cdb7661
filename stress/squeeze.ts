// Spells in which the last GPU has too little room for the shared vectors, so that workers spill each other's mirrors.
import { setTimeout as delay } from 'node:timers/promises';
import { type Arena, type Device, memoryStats, setMemoryLimit, UVec } from 'uvec';
import { codeOf, isInjected, isOverLimit } from './errors.js';
import type { Journal } from './journal.js';
import { LENGTH, type Plan, squeezedDevice, VECTORS } from './plan.js';

const ROOM_BYTES = 0.75 * VECTORS * LENGTH * Uint32Array.BYTES_PER_ELEMENT;
const PROBE_MS = 200;
const SAMPLES = 8;
const SAMPLE_MS = 10;

export async function squeeze(plan: Plan, arena: Arena, journal: Journal): Promise<void> {
  const device = squeezedDevice(plan);
  const limit = ROOM_BYTES + (arena.device === device ? arena.bytes : 0);
  setMemoryLimit(device, limit, { spill: true });
  try {
    const inForce = await probe(plan, device);
    const samples: number[] = [];
    while (samples.length < SAMPLES) {
      samples.push(memoryStats(device).usedBytes);
      await delay(SAMPLE_MS);
    }
    // An allocation that began before the limit was set may still land after it, and stand until the next one.
    if (inForce && samples.filter((used) => used > limit).length > SAMPLES / 2)
      journal.report('over-limit', `${device} is limited to ${limit} bytes, and used ${samples.join(', ')}`);
  } finally {
    setMemoryLimit(device, Infinity);
  }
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
