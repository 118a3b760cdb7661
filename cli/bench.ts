// `uvec bench`: its flags and its output.
import { parseArgs } from 'node:util';
import type { Device } from 'uvec';
import { formatJson } from '../bench/output/json.js';
import { formatTable } from '../bench/output/table.js';
import { EXIT } from './command.js';

const MAX_ROUNDS = 1000;

const USAGE = `Usage: uvec bench [options]

Times copies of 64 KiB to 256 MiB in each direction, beside the same copies made by the bare driver.

  --device NAME   cuda:N, or emu:N to try it without a GPU, beside memcpy (default: cuda:0)
  --rounds N      samples of each, 1 to ${MAX_ROUNDS} (default: 7)
  --tiny          small sizes, to try the command; nothing is judged
  --json          print the report as one JSON object

Exits with 0 if all is well, 1 if a copy fails or one of 16 MiB or more has under 0.95 of the driver's speed,
and 2 if it could not run.`;

const FLAGS = {
  device: { type: 'string', default: 'cuda:0' },
  rounds: { type: 'string' },
  tiny: { type: 'boolean', default: false },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

export async function run(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: FLAGS });
  if (values.help) {
    console.log(USAGE);
    return EXIT.clean;
  }
  const plan = { device: parseDevice(values.device), rounds: parseRounds(values.rounds), tiny: values.tiny };
  const { runAgainstDriver } = await import('../bench/against-driver.js'); // loads the addon
  const report = await runAgainstDriver({ ...plan, onProgress: console.error });
  console.log(values.json ? formatJson(report) : formatTable(report));
  const missed = report.results.some(({ verdict }) => verdict === 'MISSED');
  return missed || report.errors.length > 0 ? EXIT.failed : EXIT.clean;
}

function parseDevice(text: string): Device {
  if (text === 'cuda') return 'cuda:0';
  if (/^(cuda|emu):\d+$/.test(text)) return text as Device;
  throw new Error(`--device must be a GPU, real or emulated, such as cuda:0 or emu:0, not '${text}'.`);
}

function parseRounds(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_ROUNDS) return Number(text);
  throw new Error(`--rounds must be a whole number from 1 to ${MAX_ROUNDS}, not '${text}'.`);
}
