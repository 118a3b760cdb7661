// Devices, by the names that users give them and by the numbers that the library uses.
import { totalmem } from 'node:os';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { isObserved, reportedWait } from '../trace/reports.js';
import { awaitBlockers, retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, FINISHED, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { onStream, type StreamState } from '../wait/stream-state.js';

/** `'cuda'` means `'cuda:0'`. The emulated GPUs exist on every machine. */
export type Device = 'cpu' | 'cuda' | `cuda:${number}` | `emu:${number}`;

export interface DeviceInfo {
  id: Device;
  name: string;
  totalBytes: number;
}

// As in native/platform/basics.h.
export const HOST = 0;
export const FIRST_EMULATED = 1;
export const FIRST_CUDA = 5;
export const DEVICE_COUNT = 21;

const NAMES: readonly Device[] = Array.from({ length: DEVICE_COUNT }, (_, number): Device => {
  if (number === HOST) return 'cpu';
  return number < FIRST_CUDA ? `emu:${number - FIRST_EMULATED}` : `cuda:${number - FIRST_CUDA}`;
});
const NUMBERS = new Map<unknown, number>([
  ...NAMES.map((name, number) => [name, number] as const),
  ['cuda', FIRST_CUDA],
]);

export function deviceName(number: number): Device {
  return NAMES[number];
}

/** Its proper name first. */
export function namesOf(number: number): readonly Device[] {
  return number === FIRST_CUDA ? [NAMES[number], 'cuda'] : [NAMES[number]];
}

/** Checks the name only. Whether a GPU is there shows when it is started. */
export function deviceNumber(device: unknown, name = 'the device'): number {
  const number = NUMBERS.get(device);
  if (number !== undefined) return number;
  const kind = typeof device === 'string' ? 'DEVICE' : 'ARGUMENT';
  return fail(kind, `${name} is ${show(device)}. Use 'cpu', 'cuda:0' to 'cuda:15', or 'emu:0' to 'emu:3'.`);
}

export function optionalDevice(device: unknown): number | undefined {
  return device === undefined ? undefined : deviceNumber(device);
}

/** Throws DEVICE, with the reason, if it is not there. */
export function startDevice(device: number, wait: Wait): Steps<unknown> {
  const start = (): Status => native.devices.startDevice(device);
  return start() === DONE ? FINISHED : retryWhileBusy(wait, start);
}

/** Throws DEVICE, with the reason, for a GPU that is not there. It starts none, and accepts a lost one. */
export function* checkExists(device: number, wait: Wait): Steps<void> {
  if (device < FIRST_CUDA || device - FIRST_CUDA < (yield* countGpus(wait))) return;
  yield* startDevice(device, wait);
}

let gpuCount: number | undefined;

function* countGpus(wait: Wait): Steps<number> {
  if (gpuCount === undefined) {
    yield* retryWhileBusy(wait, () => native.devices.startDriver());
    gpuCount = native.devices.gpus().length;
  }
  return gpuCount;
}

/** The CPU and the real GPUs. */
export function devices(): DeviceInfo[] {
  const gpus = native.devices
    .gpus()
    .map(({ device, name, totalBytes }) => ({ id: deviceName(device), name, totalBytes }));
  return [{ id: 'cpu', name: `CPU (${process.arch})`, totalBytes: totalmem() }, ...gpus];
}

export function* defaultDeviceNumber(wait: Wait): Steps<number> {
  const chosen = process.env.UVEC_DEVICE;
  if (chosen) {
    const device = deviceNumber(chosen, 'UVEC_DEVICE');
    if (device >= FIRST_CUDA) yield* startDevice(device, wait);
    return device;
  }
  return (yield* countGpus(wait)) > 0 ? FIRST_CUDA : HOST;
}

/** `UVEC_DEVICE` if it is set, else `'cuda:0'` if there is one, else `'cpu'`. */
export function defaultDevice(): Device {
  return deviceName(run(defaultDeviceNumber(Wait.BLOCKING)));
}

/** Waits for what this thread has queued on a device, or for one stream's part of that. */
export function* awaitQueued(device: number, wait: Wait, stream?: StreamState): Steps<void> {
  yield* startDevice(device, wait);
  const status = onStream(stream, () => native.devices.blockOnQueued(device));
  if (isBusy(status)) {
    const steps = awaitBlockers(status, wait);
    yield* isObserved() ? reportedWait(steps, { reason: 'device', holder: undefined, blocking: wait.blocking }) : steps;
  }
  native.devices.startDevice(device); // throws if the work faulted
}

/** Waits for the work that this thread has queued on a device, on any of its streams. */
export function synchronize(device: Device, wait?: WaitOptions): void {
  run(awaitQueued(deviceNumber(device), Wait.from(wait, true)));
}

export function synchronizeAsync(device: Device, wait?: AsyncWaitOptions): Promise<void> {
  return runAsync(() => awaitQueued(deviceNumber(device), Wait.from(wait, false)));
}
