// What the tests of random inputs share. UVEC_TEST_SEED picks other inputs; UVEC_TEST_RUNS multiplies the sequences.
import fc from 'fast-check';
import { Arena, type Device, memoryStats } from 'uvec';
import { expect } from 'vitest';
import { gpus } from './devices.js';

export const seed = Number(process.env.UVEC_TEST_SEED ?? 1);
export const runs = Number(process.env.UVEC_TEST_RUNS ?? 1);

export const places: Device[] = ['cpu', 'emu:0', 'emu:1', ...gpus];
export const place = fc.constantFrom(...places);

/** Where a vector is made. */
export const home = fc.record({ device: place, inArena: fc.boolean() });

export function arenaAt({ device, inArena }: { device: Device; inArena: boolean }): Arena | undefined {
  return inArena ? new Arena({ device, bytes: 1 << 16, blockBytes: 64 }) : undefined;
}

export async function expectAllFreed(): Promise<void> {
  for (const device of places) {
    await expect.poll(() => memoryStats(device), { interval: 1 }).toMatchObject({ usedBytes: 0, mirrors: 0 });
  }
}
