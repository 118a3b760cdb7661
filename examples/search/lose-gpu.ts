// Spoils a GPU on purpose, to show what a service does after a fault.
import { type Device, kernel, onDeviceLost } from 'uvec';
import { lose } from 'uvec/emulator';

const trap = kernel({
  name: 'fault',
  params: {},
  ptx: '.version 7.0\n.target sm_50\n.address_size 64\n.visible .entry fault() { trap; }',
});

/** Resolves to the error with which uvec reports the loss. */
export async function loseGpu(device: Device): Promise<Error> {
  const keepAlive = setInterval(() => {}, 1000); // a listener does not keep the process alive, as a server's socket does
  const loss = new Promise<Error>((resolve) => onDeviceLost(({ error }) => resolve(error)));
  if (device.startsWith('emu')) lose(device);
  else trap.launch({}, { device, threads: 1 });
  return loss.finally(() => clearInterval(keepAlive));
}
