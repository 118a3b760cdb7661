// Draws the Mandelbrot set into a PNG file, on the GPU if there is one.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { PNG } from 'pngjs';
import { defaultDevice, UVec } from 'uvec';
import { wholeNumber } from '../flags.js';
import { mandelbrot } from './mandelbrot.js';

const USAGE = `Usage: npm run mandelbrot -- [options]
  --width N   in pixels, 4 to 16384; the height is three quarters of it (default: 1200)
  --limit N   steps after which a point counts as inside the set (default: 500)
  --out FILE  (default: mandelbrot.png in the system's temporary folder)`;

function parseOptions(): { width: number; limit: number; out: string } {
  try {
    const { values } = parseArgs({
      options: {
        width: { type: 'string', default: '1200' },
        limit: { type: 'string', default: '500' },
        out: { type: 'string', default: join(tmpdir(), 'mandelbrot.png') },
        help: { type: 'boolean', short: 'h' },
      },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const [width, limit] = [wholeNumber('width', values.width, 4, 16384), wholeNumber('limit', values.limit, 1, 1e7)];
    return { width, limit, out: values.out };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { width, limit, out } = parseOptions();
const height = Math.floor((3 * width) / 4);
const device = defaultDevice();
const pixels = UVec.uninitialized('uint8', 4 * width * height, { device });
const view = { left: -2.25, top: 1.2, step: 3.2 / width };
mandelbrot.launch({ pixels, width, limit, view }, { device, threads: width * height });

const data = Buffer.from(pixels.toTypedArray().buffer);
writeFileSync(out, PNG.sync.write(Object.assign(new PNG(), { width, height, data })));
console.log(`${width} x ${height} pixels on ${device}, in ${out}`);
