import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PNG } from 'pngjs';
import { expect, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { scratchFolder } from '../support/npy.js';

const MAIN = fileURLToPath(new URL('../../dist/examples/mandelbrot/main.js', import.meta.url));
const folder = scratchFolder();

function draw(device: string) {
  const out = join(folder, `${device}.png`);
  const env = { ...process.env, UVEC_DEVICE: device };
  const { status, stderr } = spawnSync(process.execPath, [MAIN, '--width=320', `--out=${out}`], {
    encoding: 'utf8',
    env,
  });
  expect(status, stderr).toBe(0);
  return PNG.sync.read(readFileSync(out));
}

test.each(accelerators)(
  "the picture from %s is the CPU's, black at the origin and coloured outside the set",
  (device) => {
    const { width, height, data } = draw(device);
    const pixel = (x: number, y: number) => [...data.subarray(4 * (y * width + x)).subarray(0, 4)];
    expect([width, height, pixel(225, 120), pixel(0, 0)]).toEqual([320, 240, [0, 0, 0, 255], [28, 36, 63, 255]]);
    expect(data.equals(draw('cpu').data)).toBe(true);
  },
);
