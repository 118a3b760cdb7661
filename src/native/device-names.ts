// Devices, by the names that users give them and by the numbers that the library uses.
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { DEVICE_COUNT, FIRST_CUDA, FIRST_EMULATED, HOST } from './generated/layout.js';

export { DEVICE_COUNT, FIRST_CUDA, FIRST_EMULATED, HOST };

/** `'cuda'` means `'cuda:0'`. The emulated GPUs exist on every machine. */
export type Device = 'cpu' | 'cuda' | `cuda:${number}` | `emu:${number}`;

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
