// The example's command line.
import { parseArgs } from 'node:util';
import { type Device, defaultDevice, UVec } from 'uvec';
import { wholeNumber } from '../flags.js';
import { TEST_COUNT } from './dataset.js';

const MAX_WORKERS = 64;

const USAGE = `Usage: npm start -- [options]

  --device NAME   cuda:N, emu:0 to emu:3, or cpu (default: UVEC_DEVICE, else the first GPU, else emu:0)
  --queries N     test digits to classify, 1 to ${TEST_COUNT} (default: all on a GPU, else 100)
  --workers N     threads, 1 to ${MAX_WORKERS} (default: 8)`;

export interface Options {
  device: Device;
  /** The emulator stands in, because there is no GPU and no device was named. */
  isFallback: boolean;
  queries: number;
  workers: number;
  /** Test digits per task. */
  chunkSize: number;
}

/** Exits with the reason if the command line is wrong. */
export function parseOptions(): Options {
  try {
    return parse();
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

function parse(): Options {
  const { values } = parseArgs({
    options: {
      device: { type: 'string' },
      queries: { type: 'string' },
      workers: { type: 'string', default: '8' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }

  const named = values.device as Device | undefined;
  const isFallback = named === undefined && !process.env.UVEC_DEVICE && defaultDevice() === 'cpu';
  const device = isFallback ? 'emu:0' : (named ?? defaultDevice());
  const onGpu = device.startsWith('cuda');
  const queries = wholeNumber('queries', values.queries ?? String(onGpu ? TEST_COUNT : 100), 1, TEST_COUNT);
  const workers = wholeNumber('workers', values.workers, 1, MAX_WORKERS);
  UVec.zeros('uint8', 1, { device }).dispose(); // throws, saying why, if there is no such device

  // One chunk for each worker. Without a GPU they are kept small, so that a long run still shows progress.
  const chunkSize = Math.min(Math.ceil(queries / workers), onGpu ? queries : 50);
  return { device, isFallback, queries, workers, chunkSize };
}
