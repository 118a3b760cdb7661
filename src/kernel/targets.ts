// What the compiler needs to know of a device, and loading its bytecode.
import { isMainThread } from 'node:worker_threads';
import type { Bytecode, Target } from '../compiler/compiler.js';
import { FIRST_CUDA } from '../device/devices.js';
import { load, PACKAGE_ROOT } from '../native/addon.js';
import { native } from '../native/calls.js';

/** By device. */
const gpus: { target: Target; capability: number; multiprocessors: number; blockBytes: number }[] = [];

export function gpuOf(device: number): (typeof gpus)[number] {
  if (!gpus[device])
    for (const { device: each, capability, multiprocessors, blockBytes } of native.devices.gpus())
      gpus[each] = { target: capability < 60 ? 'old gpu' : 'gpu', capability, multiprocessors, blockBytes };
  return gpus[device];
}

export const targetOf = (device: number): Target => (device < FIRST_CUDA ? 'cpu' : gpuOf(device).target);

let mathPtx: string | undefined;

export function readMathPtx(): string {
  const { readFileSync }: typeof import('node:fs') = load('node:fs');
  mathPtx ??= readFileSync(`${PACKAGE_ROOT}src/compiler/generated/math.ptx`, 'utf8');
  return mathPtx;
}

let hasPrograms = false;

/** Gives the id of a kernel for the host and the emulator. */
export function loadBytecode(bytecode: Bytecode, argumentBytes: number): number {
  // A worker that runs out of work has not died, so what it has queued is not stopped.
  if (!hasPrograms && !isMainThread) process.on('beforeExit', () => native.kernels.letKernelsFinish());
  hasPrograms = true;
  return native.kernels.loadProgram({ ...bytecode, argumentBytes });
}
