// The `device` option of an operation.
import { type Device, HOST, optionalDevice, startDevice } from '../device/devices.js';
import { recorder } from '../run/recording.js';
import { type AsyncWaitOptions, andThen, FINISHED, type Steps, type Wait } from '../wait/steps.js';

export interface DeviceOption {
  /** Where the work is done. By default it follows the data. */
  device?: Device;
}

export type PlacedOptions = (DeviceOption & AsyncWaitOptions) | undefined;

function namedDevice(options: PlacedOptions, wait: Wait): number | undefined {
  return optionalDevice(options?.device) ?? wait.stream?.device;
}

/** A graph starts its device when it first runs. */
function start(device: number | undefined, wait: Wait): Steps<unknown> {
  return device === undefined || device === HOST || recorder.calls ? FINISHED : startDevice(device, wait);
}

/** The device that checked options name, if any, once it is known to be there. */
export function* chosenDevice(options: PlacedOptions, wait: Wait): Steps<number | undefined> {
  const device = namedDevice(options, wait);
  yield* start(device, wait);
  return device;
}

/** Goes on with that device. If it is running already, as it mostly is, this spares the cost of a generator. */
export function onChosenDevice<R>(options: PlacedOptions, wait: Wait, next: (device?: number) => Steps<R>): Steps<R> {
  const device = namedDevice(options, wait);
  const starting = start(device, wait);
  return starting === FINISHED ? next(device) : andThen(starting, () => next(device));
}
