// The benchmarks' command line.
import { parseArgs } from 'node:util';
import { type Device, defaultDevice, UVec } from 'uvec';

const USAGE = `Usage: npm run bench -- [options]

  --device NAME   cuda:N (default: UVEC_DEVICE, else the first GPU), or emu:0 to try the benchmarks without one
  --mib N         the size of the vector, 1 to 4096 (default: 256, the size that the targets are for)
  --rounds N      samples of each contender after warming up, 1 to 1000 (default: 21)
  --json          print JSON, with every sample

Exits with 1 if a result is wrong, or if a target is missed on a GPU.`;

export interface Options {
  /** Undefined if there is no GPU and no device was named. */
  device: Device | undefined;
  mib: number;
  rounds: number;
  json: boolean;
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
      mib: { type: 'string', default: '256' },
      rounds: { type: 'string', default: '21' },
      json: { type: 'boolean', default: false },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const mib = count('--mib', values.mib, 4096);
  const rounds = count('--rounds', values.rounds, 1000);
  return { device: chooseDevice(values.device as Device | undefined), mib, rounds, json: values.json };
}

function chooseDevice(named: Device | undefined): Device | undefined {
  if (named === 'cpu') throw new Error('--device cannot be cpu: the benchmarks copy between the host and a device');
  const device = named ?? defaultDevice();
  if (device === 'cpu') return undefined;
  UVec.zeros('uint8', 1, { device }).dispose(); // throws, saying why, if there is no such device
  return device === 'cuda' ? 'cuda:0' : device;
}

function count(flag: string, text: string, max: number): number {
  const value = Number(text);
  if (/^\d+$/.test(text) && value >= 1 && value <= max) return value;
  throw new Error(`${flag} must be a whole number from 1 to ${max}, not '${text}'`);
}
