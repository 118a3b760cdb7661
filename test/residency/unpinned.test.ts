// Refused copies where no host memory can be pinned, so that jobs make them.
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';

const WRITES = ['copyFrom', 'copyFromAsync', 'append', 'array', 'set', 'record'];

/** Makes one write whose copies are refused, and gives its outcome and the values that the vector then holds. */
const write = (args: { how: string; after: number; refusals: number; keepOn?: string }) =>
  inChild(async ({ UVec, array, emulator, messageOf, synchronizeAsync }, { how, after, refusals, keepOn }) => {
    const device = 'emu:0';
    for (let count = 0; count < 100; count++) emulator.failNext(device, 'pin');
    const v = UVec.full('uint8', 510, 1, { device, capacity: 1020, keepOn });
    const source = UVec.full('uint8', 510, 2);
    for (let count = 0; count < refusals; count++) emulator.failNext(device, 'copy', { after });
    const outcome = await messageOf(() => {
      if (how === 'array') return v.copyFromAsync(new Uint8Array(510).fill(2), { device });
      if (how === 'set') return v.setAsync(0, 2);
      if (how === 'record') return v.reinterpret(array('uint8', 3)).fillAsync([2, 2, 1], { device });
      return v[how](source, { device });
    });
    await synchronizeAsync(device);
    emulator.reset(device);
    return [outcome.split(':')[0], [...new Set(v.toTypedArray())].sort().join()];
  }, args);

describe.each([undefined, 'cpu'])('kept on %s', (keepOn) => {
  test.each(WRITES)('%s on a GPU that refuses copies throws, and changes nothing', async (how) => {
    expect(await write({ how, after: 0, refusals: 1, keepOn })).toEqual(['ERR_UVEC_DRIVER', '1']);
  });

  test.each(WRITES)('%s survives one refusal after it has been accepted', async (how) => {
    expect(await write({ how, after: 1, refusals: 1, keepOn })).toEqual(['no error', expect.stringContaining('2')]);
  });
});

test('a keepOn copy that has failed is lost with the GPU, and its older contents cannot be had', async () => {
  const codes = await inChild(async ({ UVec, emulator, messageOf, synchronizeAsync }) => {
    for (let count = 0; count < 100; count++) emulator.failNext('emu:0', 'pin');
    const v = UVec.full('uint8', 512, 1, { device: 'emu:0', keepOn: 'cpu' });
    for (let count = 0; count < 9; count++) emulator.failNext('emu:0', 'copy');
    v.fill(2, { device: 'emu:0' });
    await synchronizeAsync('emu:0');
    emulator.lose('emu:0');
    return [await messageOf(() => v.get(0)), await messageOf(() => [v.clearPoison(), v.get(0)])];
  });
  expect(codes).toEqual(Array(2).fill(expect.stringMatching(/^ERR_UVEC_DEVICE_LOST/)));
});
