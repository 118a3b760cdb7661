// The small vectors that the library keeps for itself, such as the scratch memory of copyRanges.
import { memoryStats } from 'uvec';
import { expect, test } from 'vitest';
import { allocate, deviceNumber, run, Wait } from '../../dist/lib/internals.js';

test.each(['cpu', 'emu:0'])('the statistics of %s leave them out', (name) => {
  const spec = { device: deviceNumber(name), byteLength: 64, capacity: 64, uncounted: true };
  const storage = run(allocate(spec, Wait.BLOCKING));
  expect(memoryStats(name)).toMatchObject({ usedBytes: 0, mirrors: 0 });
  storage.dispose();
  expect(memoryStats(name)).toMatchObject({ usedBytes: 0, mirrors: 0 });
});
