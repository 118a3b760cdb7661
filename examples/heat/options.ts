// The example's command line.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { wholeNumber } from '../flags.js';

const USAGE = `Usage: npm run heat -- [options]
  --size N      cells along each side of the plate, 8 to 16384 (default: 256)
  --frames N    PNG files to save (default: 10)
  --steps N     steps between two frames, an even number (default: 200)
  --out FOLDER  where the files go (default: uvec-heat in the system's temporary folder)
  --no-check    do not repeat the steps on the CPU`;

export interface Options {
  size: number;
  frames: number;
  steps: number;
  out: string;
  check: boolean;
}

/** Exits with the reason if the command line is wrong. */
export function parseOptions(): Options {
  try {
    const { values } = parseArgs({
      options: {
        size: { type: 'string', default: '256' },
        frames: { type: 'string', default: '10' },
        steps: { type: 'string', default: '200' },
        out: { type: 'string', default: join(tmpdir(), 'uvec-heat') },
        'no-check': { type: 'boolean', default: false },
        help: { type: 'boolean', short: 'h' },
      },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const steps = wholeNumber('steps', values.steps, 2, 1e9);
    if (steps % 2 !== 0) throw new Error(`--steps must be even, not ${steps}`);
    const [size, frames] = [wholeNumber('size', values.size, 8, 16384), wholeNumber('frames', values.frames, 1, 9999)];
    return { size, frames, steps, out: values.out, check: !values['no-check'] };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}
