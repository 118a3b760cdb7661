import { synchronize } from 'uvec';
import { markFreedMemory, reset } from 'uvec/emulator';
import { afterEach } from 'vitest';
import { accelerators, emulated } from './devices.js';

markFreedMemory(true);

// No test inherits another's delays, injected faults or slow kernels.
afterEach(() => {
  for (const device of emulated) reset(device);
  for (const device of accelerators) synchronize(device);
});
