// The benchmarks' command line.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { type Device, defaultDevice, UVec } from 'uvec';
import type { Benchmark, Setting } from './benchmark.js';
import { BENCHMARKS } from './benchmarks/index.js';

const MAX_ROUNDS = 1000;

const USAGE = `Usage: npm run bench -- [options] [DEVICE...]

  --device NAME       cuda:N; emu:0 to try them without a GPU; cpu for those that need none (default: the first GPU)
  --only TEXT[,TEXT]  the benchmark that has this id, or else all whose ids contain it
  --group ID          the benchmarks whose ids begin with it. --only then picks rows by their titles
  --cold              ranges and tensors: do not warm V8 up
  --in-order SIDE     ranges: do not shuffle the source, or the target
  --peers PROGRAM     ranges: a build of bench/peers/ranges-peers.cc, instead of building it with nvcc
  --report-only       exit with 0 even if a target is missed
  --rounds N          samples of each contender, 1 to ${MAX_ROUNDS} (default: each row's own number)
  --tiny              small sizes and few threads, to try the program; nothing is judged
  --json              print JSON instead of the table
  --out FILE          write the JSON to a file as well

Ids: ${BENCHMARKS.map(({ id }) => id).join(' ')}

Exits with 1 if anything fails or a target is missed.`;

export interface Options extends Omit<Setting, 'device'> {
  /** Each has a run of its own. `'cpu'` if there is no GPU. */
  devices: Device[];
  reportOnly: boolean;
  benchmarks: Benchmark[];
  rounds: number | undefined;
  json: boolean;
  out: string | undefined;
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
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      group: { type: 'string' },
      cold: { type: 'boolean' },
      'in-order': { type: 'string' },
      peers: { type: 'string' },
      'report-only': { type: 'boolean', default: false },
      device: { type: 'string' },
      only: { type: 'string' },
      rounds: { type: 'string' },
      tiny: { type: 'boolean', default: false },
      json: { type: 'boolean', default: false },
      out: { type: 'string' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const { only, group, tiny, json, out, cold, peers: rangePeers, 'in-order': inOrder } = values;
  if (inOrder !== undefined && inOrder !== 'source' && inOrder !== 'target')
    throw new Error('--in-order takes source or target');
  const [ids, title] = group === undefined ? [only] : [undefined, only];
  const picked = ids?.split(',').flatMap(matching) ?? BENCHMARKS.filter(({ id }) => id.startsWith(group ?? ''));
  if (picked.length === 0) throw new Error(`--group '${group}' matches no benchmark`);
  const benchmarks = BENCHMARKS.filter((benchmark) => picked.includes(benchmark));
  const rounds = values.rounds === undefined ? undefined : parseRounds(values.rounds);
  const devices = ((positionals.length > 0 ? positionals : [values.device]) as (Device | undefined)[]).map(
    chooseDevice,
  );
  if (out !== undefined) writeFileSync(out, '', { flag: 'a' }); // a bad path should fail before the run
  const reportOnly = values['report-only'];
  return { devices, benchmarks, rounds, tiny, json, out, title, cold, inOrder, rangePeers, reportOnly };
}

function matching(text: string): Benchmark[] {
  const exact = BENCHMARKS.filter(({ id }) => id === text);
  const found = exact.length > 0 ? exact : BENCHMARKS.filter(({ id }) => text !== '' && id.includes(text));
  if (found.length === 0) throw new Error(`--only '${text}' matches no benchmark`);
  return found;
}

function chooseDevice(named: Device | undefined): Device {
  const device = named ?? defaultDevice();
  UVec.zeros('uint8', 1, { device }).dispose(); // throws, saying why, if there is no such device
  return device === 'cuda' ? 'cuda:0' : device;
}

function parseRounds(text: string): number {
  const value = Number(text);
  if (/^\d+$/.test(text) && value >= 1 && value <= MAX_ROUNDS) return value;
  throw new Error(`--rounds must be a whole number from 1 to ${MAX_ROUNDS}, not '${text}'`);
}
