// The small vectors that the library keeps for itself, such as the workspace of copyRanges on a GPU.
import { memoryStats } from 'uvec';
import { expect, test } from 'vitest';
import { allocate } from '../../dist/src/coherence/allocate.js';
import { deviceNumber } from '../../dist/src/device/devices.js';
import { run, Wait } from '../../dist/src/device/steps.js';

test.each(['cpu', 'emu:0'])('the statistics of %s leave them out', (name) => {
  const spec = { device: deviceNumber(name), byteLength: 64, capacity: 64, uncounted: true };
  const storage = run(allocate(spec, Wait.BLOCKING));
  expect(memoryStats(name)).toMatchObject({ usedBytes: 0, mirrors: 0 });
  storage.dispose();
  expect(memoryStats(name)).toMatchObject({ usedBytes: 0, mirrors: 0 });
});
