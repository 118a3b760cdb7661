// `uvec stress`: its flags and its output.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import type { Device } from 'uvec';
import { isEmulated, type Request } from '../stress/plan.js';
import { PROFILES, type ProfileName } from '../stress/profiles.js';
import { formatProgress, formatReport, type Progress } from '../stress/report.js';
import { EXIT } from './command.js';

const USAGE = `Usage: uvec stress [options]

  --profile NAME   the mix of operations (default: mixed)
${Object.entries(PROFILES)
  .map(([name, { summary }]) => `      ${name.padEnd(13)}${summary}`)
  .join('\n')}
  --seconds N      run for at least this long (default: 10, or 0 with --operations or --kills)
  --operations N   and until this many operations have ended
  --kills N        and until this many workers have been killed
  --threads N      workers, 1 to 200 (default: 8)
  --devices LIST   GPUs, with commas between (default: cuda:0 if there is one, else emu:0,emu:1)
  --seed N         0 to 4294967295 (default: a random one)
  --kill RATE      workers to kill each second, 0 to 50 (default: 1)
  --faults RATE    the share of device operations that meet an injected fault, 0 to 1; emulated GPUs only (default: 0)
  --piece-bytes N  page vectors from two pieces of this size, a power of two (default: only large ones are paged)
  --json           print the report as one JSON object

Exits with 0 if all is well, 1 on a violation, and 2 if it could not run.`;

const TEXT = { type: 'string' } as const;
const FLAGS = {
  profile: TEXT,
  seconds: TEXT,
  operations: TEXT,
  kills: TEXT,
  threads: TEXT,
  devices: TEXT,
  seed: TEXT,
  kill: TEXT,
  faults: TEXT,
  'piece-bytes': TEXT,
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Loaded late, so that `--help` needs no addon. */
type Library = typeof import('uvec');

type Values = Partial<Record<Exclude<keyof typeof FLAGS, 'json' | 'help'>, string>>;

export async function run(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: FLAGS });
  if (values.help) {
    console.log(USAGE);
    return EXIT.clean;
  }
  const plan = planFrom(values, await import('uvec'));
  const { runStress } = await import('../stress/run.js');
  console.error(`${plan.profile}, seed ${plan.seed}, ${plan.threads} threads, on cpu, ${plan.devices.join(', ')}`);
  const report = await runStress(plan, showProgress);
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  console.log(values.json ? JSON.stringify(report) : formatReport(report));
  return report.violations.length > 0 ? EXIT.failed : EXIT.clean;
}

function showProgress(progress: Progress): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${formatProgress(progress)}`);
  else if (Math.floor(progress.seconds) % 5 === 0) console.error(formatProgress(progress));
}

function planFrom(values: Values, library: Library): Request {
  const read = (flag: keyof Values, kind: 'number' | 'whole number', min: number, max: number): number | undefined => {
    const text = values[flag];
    if (text === undefined) return undefined;
    const value = /^\.?\d/.test(text) ? Number(text) : Number.NaN;
    if (value >= min && value <= max && (kind === 'number' || Number.isInteger(value))) return value;
    throw new Error(`--${flag} must be a ${kind} from ${min} to ${max}, not '${text}'.`);
  };
  const operations = read('operations', 'whole number', 0, 1e10) ?? 0;
  const kills = read('kills', 'whole number', 0, 1e7) ?? 0;
  const { profile = 'mixed' } = values;
  if (!Object.hasOwn(PROFILES, profile)) {
    throw new Error(`--profile must be one of ${Object.keys(PROFILES).join(', ')}, not '${profile}'.`);
  }
  const plan: Request = {
    profile: profile as ProfileName,
    seconds: read('seconds', 'number', 0, 1e6) ?? (operations + kills > 0 ? 0 : 10),
    operations,
    kills,
    threads: read('threads', 'whole number', 1, 200) ?? 8,
    seed: read('seed', 'whole number', 0, 2 ** 32 - 1) ?? randomInt(2 ** 32),
    killsPerSecond: read('kill', 'number', 0, 50) ?? 1,
    faults: read('faults', 'number', 0, 1) ?? 0,
    pieceBytes: read('piece-bytes', 'whole number', 16, 2 ** 21),
    devices: chooseDevices(values.devices, library),
  };
  if (plan.seconds + operations + kills === 0) throw new Error('--seconds 0 needs --operations or --kills.');
  if (kills > 0 && plan.killsPerSecond === 0) throw new Error('--kills would never be reached with --kill 0.');
  if (plan.faults > 0 && !plan.devices.some(isEmulated)) {
    throw new Error('--faults needs an emulated GPU among --devices, such as emu:0.');
  }
  return plan;
}

function chooseDevices(list: string | undefined, { devices, UVec }: Library): Device[] {
  if (list === undefined) return devices().some(({ id }) => id === 'cuda:0') ? ['cuda:0'] : ['emu:0', 'emu:1'];
  const names = list.split(',').map((name) => (name === 'cuda' ? 'cuda:0' : name) as Device);
  const gpus = [...new Set(names)].filter((name) => name !== 'cpu');
  if (gpus.length === 0) throw new Error('--devices must name a GPU, real or emulated. The host always takes part.');
  for (const device of gpus) UVec.zeros('uint8', 1, { device }).dispose(); // throws, saying why, if it is not there
  return gpus;
}
