import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PNG } from 'pngjs';
import { expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { scratchFolder } from '../support/npy.js';

const MAIN = fileURLToPath(new URL('../../dist/examples/heat/main.js', import.meta.url));
const folder = scratchFolder();

const heat = (device: string, ...flags: string[]) =>
  spawnSync(process.execPath, [MAIN, ...flags], { encoding: 'utf8', env: { ...process.env, UVEC_DEVICE: device } });

test.each(allDevices)('on %s the plate agrees with the CPU, and its middle cools from frame to frame', (device) => {
  const out = join(folder, device);
  const { status, stdout, stderr } = heat(device, '--size', '45', '--frames', '6', '--steps', '50', '--out', out);
  expect(status, stderr).toBe(0);
  expect(stdout).toContain('It agrees with the CPU');
  const frames = readdirSync(out)
    .sort()
    .map((name) => PNG.sync.read(readFileSync(join(out, name))));
  const middles = frames.map(({ data, width }) => data[4 * (22 * width + 22)]);
  expect(new Set(middles).size).toBe(6);
  expect(middles).toEqual(middles.toSorted((a, b) => b - a));
  expect(frames[5].data[0]).toBe(255);
});

test('an odd number of steps is refused', () => {
  const { status, stderr } = heat('cpu', '--steps', '3');
  expect([status, stderr.split('\n')[0]]).toEqual([2, '--steps must be even, not 3']);
});
