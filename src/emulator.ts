// `uvec/emulator`: the controls of the emulated GPUs, for tests. They act on the whole process.
import { type Device, deviceNumber } from './device/devices.js';
import { checkBoolean, checkInteger, show } from './errors/checks.js';
import { fail } from './errors/error.js';
import { checkKeys, checkOptions, optionNames } from './errors/options.js';
import { native } from './native/calls.js';

export interface EmulatorSettings {
  /** 8 GiB by default. */
  memoryBytes?: number;
  /** How many addresses paged and lent mirrors can reserve in all. Set it before the device's first use. */
  addressBytes?: number;
  /** Added to every copy to, from or on the device. */
  copyDelayMs?: number;
  /** Added to every built-in kernel, such as `fill`. */
  kernelDelayMs?: number;
  /** Copies between this and other GPUs report success and deliver nothing, as on some real boards. */
  dropsPeerCopies?: boolean;
  /** With false, the device cannot lend its memory to other processes. Set it before the device's first use. */
  exportsMemory?: boolean;
}

const FAULTS = ['alloc', 'copy', 'launch', 'pin', 'query', 'reserve', 'map', 'unmap'] as const;
export type Fault = (typeof FAULTS)[number];

const SETTINGS = new Set('memoryBytes addressBytes copyDelayMs kernelDelayMs dropsPeerCopies exportsMemory'.split(' '));
const LONGEST_DELAY_MS = 3_600_000;
const ILLEGAL_ADDRESS = 700;

function checkDelay(value: unknown, name: string): number | undefined {
  if (value === undefined || (typeof value === 'number' && value >= 0 && value <= LONGEST_DELAY_MS)) return value;
  return fail('ARGUMENT', `${name} must be a number from 0 to ${LONGEST_DELAY_MS}, not ${show(value)}.`);
}

const checkSize = (value: unknown, name: string): number | undefined =>
  value === undefined ? undefined : checkInteger(value, name, 0);

const checkFlag = (value: unknown, name: string): number | undefined =>
  value === undefined ? undefined : Number(checkBoolean(value, name));

/** Settings that are left out stay as they are. */
export function configure(device: Device, settings: EmulatorSettings): void {
  const { memoryBytes, addressBytes, copyDelayMs, kernelDelayMs, dropsPeerCopies, exportsMemory } = checkKeys(
    settings,
    SETTINGS,
    'the settings',
  );
  native.emulator.configureEmulator(
    deviceNumber(device),
    checkSize(memoryBytes, 'memoryBytes'),
    checkSize(addressBytes, 'addressBytes'),
    checkDelay(copyDelayMs, 'copyDelayMs'),
    checkDelay(kernelDelayMs, 'kernelDelayMs'),
    checkFlag(dropsPeerCopies, 'dropsPeerCopies'),
    checkFlag(exportsMemory, 'exportsMemory'),
  );
}

/** Makes the next driver call of this kind fail, or the next `after` some that succeed. Faults add up. */
export function failNext(device: Device, fault: Fault, options?: { after?: number }): void {
  if (!FAULTS.includes(fault)) fail('ARGUMENT', `${show(fault)} is no fault. Use one of ${FAULTS.join(', ')}.`);
  const { after = 0 } = checkOptions(options, optionNames('after'));
  native.emulator.failNext(deviceNumber(device), FAULTS.indexOf(fault), checkInteger(after, 'after', 0));
}

/**
 * The next time that a paged mirror in host memory moves to new addresses, the system call unmaps its target and then
 * fails, as it can before Linux 6.17.
 */
export function failNextRemap(): void {
  native.emulator.failNextRemap();
}

/**
 * Scales paging down on all devices, so that short vectors span many pieces. Mirrors that are made from now on are paged
 * from two pieces, and reserve twice their capacity. A real GPU rounds the size up to its own. Null restores the usual.
 */
export function setPieceBytes(bytes: number | null): void {
  if (bytes !== null && (checkInteger(bytes, 'the piece size', 16, 2 ** 21) & (bytes - 1)) !== 0) {
    fail('ARGUMENT', `the piece size must be a power of two, not ${bytes}.`);
  }
  native.memory.setPieceBytes(bytes ?? 0);
}

/** Fills host memory with the byte 0xCD as it is freed. New memory on an emulated GPU always holds that byte. */
export function markFreedMemory(marks: boolean): void {
  native.memory.markFreedMemory(checkBoolean(marks, 'the argument'));
}

/** Spoils the device as a faulting kernel does. Queued work never runs. */
export function lose(device: Device): void {
  native.emulator.lose(deviceNumber(device), ILLEGAL_ADDRESS, false);
}

/** Restores the default settings, ends delays, forgets injected faults, and makes a lost device usable again, empty. */
export function reset(device: Device): void {
  native.emulator.reset(deviceNumber(device));
}

export interface Capture {
  /** The `CUstream` that is being captured. */
  readonly stream: bigint;
  /** Tells whether the capture was still valid. */
  end(): boolean;
}

/** Begins a graph capture in the global mode, as another library might. Calls that are unsafe then invalidate it. */
export function beginCapture(device: Device): Capture {
  const stream = native.emulator.beginCapture(deviceNumber(device));
  return { stream, end: () => native.emulator.endCapture(stream) };
}

/** Makes a new context current on this thread, as another library might, and gives its handle. */
export function createContext(device: Device): bigint {
  return native.emulator.enterNewContext(deviceNumber(device));
}

/**
 * Makes one copy from the host to an emulated GPU on a lease's stream, as another library might. Like the driver, it
 * refuses addresses that are not mapped, and a source that is pinned only in part.
 */
export function upload(target: bigint, source: bigint, bytes: number, stream: bigint): void {
  native.emulator.upload(target, source, checkInteger(bytes, 'bytes', 1), stream);
}

/** What the emulated driver keeps for this thread. The context is 0 if none is current. */
export function threadState(): { context: bigint; captureMode: 'global' | 'relaxed' } {
  return native.emulator.threadState();
}
