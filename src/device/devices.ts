// Finding and starting devices, and waiting for them.
import { totalmem } from 'node:os';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { type Device, deviceName, deviceNumber, FIRST_CUDA, HOST } from '../native/device-names.js';
import { isObserved, reportedWait } from '../trace/reports.js';
import { awaitBlockers, retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, FINISHED, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { onStream, type StreamState } from '../wait/stream-state.js';
import { rehearseWhile } from './rehearsals.js';

export * from '../native/device-names.js';

export interface DeviceOption {
  /** Where the work is done. By default it follows the data. */
  device?: Device;
}

export interface DeviceInfo {
  id: Device;
  name: string;
  totalBytes: number;
}

/** Throws DEVICE, with the reason, if it is not there. */
export function startDevice(device: number, wait: Wait): Steps<unknown> {
  const start = (): Status => native.devices.startDevice(device);
  if (start() === DONE) return FINISHED;
  if (wait.blocking && device >= FIRST_CUDA) rehearseWhile(start);
  return retryWhileBusy(wait, start);
}

/** Starts the device that a call names, if it names one. */
export function startNamedDevice(wait: Wait): Steps<unknown> {
  return wait.device === undefined || wait.device === HOST ? FINISHED : startDevice(wait.device, wait);
}

/** Throws DEVICE, with the reason, for a GPU that is not there. It starts none, and accepts a lost one. */
export function* checkExists(device: number, wait: Wait): Steps<void> {
  if (device < FIRST_CUDA || device - FIRST_CUDA < (yield* countGpus(wait))) return;
  yield* startDevice(device, wait);
}

let gpuCount: number | undefined;

function* countGpus(wait: Wait): Steps<number> {
  if (gpuCount === undefined) {
    const start = (): Status => native.devices.startDriver();
    if (wait.blocking) rehearseWhile(start);
    yield* retryWhileBusy(wait, start);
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

/** Whether that is known without starting the driver. */
export const defaultsToHost = (): boolean => (process.env.UVEC_DEVICE || (gpuCount === 0 && 'cpu')) === 'cpu';

/** `UVEC_DEVICE` if it is set, else `'cuda:0'` if there is one, else `'cpu'`. */
export function defaultDevice(): Device {
  return deviceName(run(defaultDeviceNumber(Wait.BLOCKING)));
}

/** Waits for what this thread has queued on a device, or for one stream's part of that. */
export function awaitQueued(device: number, wait: Wait, stream?: StreamState): Steps<void> {
  const polls = wait.blocking && !stream && !isObserved();
  return polls && native.devices.blockOnQueued(device, 1) === DONE ? FINISHED : awaitAtLength(device, wait, stream);
}

function* awaitAtLength(device: number, wait: Wait, stream: StreamState | undefined): Steps<void> {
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
