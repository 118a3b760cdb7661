// The tasks that the stress harness runs through a UVecPool.
import type { Device } from 'uvec';
import { type ChunkInput, task } from 'uvec/piscina';
import type { Vector } from '../stress/plan.js';

interface Input {
  view: Vector;
  device: Device;
}

export const fill = task(({ view, stamp, device }: Input & { stamp: number }): void => {
  view.fill(stamp, { device });
});

export const clone = task(({ view }: Pick<Input, 'view'>): Vector => view.clone());

export const elements = task(({ chunks }: ChunkInput<{ part: Vector }>): Uint32Array => chunks.part.toTypedArray());
