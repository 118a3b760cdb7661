// The benchmarks' command line.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { type Device, defaultDevice, UVec } from 'uvec';
import type { Benchmark, Setting } from './benchmark.js';
import { BENCHMARKS } from './benchmarks/index.js';
import { checkBuild } from './beside/builds.js';
import { AREAS } from './survey/areas.js';
import type { SurveyOptions } from './survey/run.js';
import { PEERS, type Side } from './survey/sides.js';

const MAX_ROUNDS = 1000;

const USAGE = `Usage: npm run bench -- [options] [DEVICE...]

  --device NAME       cuda:N; emu:0 to try them without a GPU; cpu for those that need none (default: the first GPU)
  --survey            instead of the published rows, some hundreds of cases that a seed draws from all features
  --seed N            survey: which cases (default: 1)
  --against NAME,...  survey: only these of PyTorch, CuPy, NumPy, Numba and piscina
  --beside PATH       compare with the build of uvec in that folder, and with no other peer
  --only TEXT[,TEXT]  the benchmark that has this id, or else all whose ids contain it. Likewise the survey's areas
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

Areas: ${AREAS.map(({ id }) => id).join(' ')}

Exits with 1 if anything fails, a target is missed, or a row is over 10 % slower than in the other build.`;

export interface Options extends Omit<Setting, 'device'> {
  /** Each has a run of its own. `'cpu'` if there is no GPU. */
  devices: Device[];
  reportOnly: boolean;
  benchmarks: Benchmark[];
  rounds: number | undefined;
  json: boolean;
  out: string | undefined;
  survey: SurveyOptions | undefined;
  /** The folder of another build. */
  beside: string | undefined;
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
      survey: { type: 'boolean' },
      seed: { type: 'string' },
      against: { type: 'string' },
      beside: { type: 'string' },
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
  const { seed = '1', against, beside } = values;
  if (!values.survey && (values.seed ?? against) !== undefined) throw new Error('--seed and --against need --survey');
  if (!/^\d{1,9}$/.test(seed)) throw new Error(`--seed must be a whole number of up to nine digits, not '${seed}'`);
  if (beside !== undefined) checkBuild(beside);
  const benchmarks = values.survey ? [] : pick(BENCHMARKS, 'benchmark', ids, group);
  const survey = values.survey
    ? { seed: Number(seed), areas: pick(AREAS, 'area', ids, group), peers: pickPeers(against) }
    : undefined;
  const rounds = values.rounds === undefined ? undefined : parseRounds(values.rounds);
  const devices = ((positionals.length > 0 ? positionals : [values.device]) as (Device | undefined)[]).map(
    chooseDevice,
  );
  if (out !== undefined) writeFileSync(out, '', { flag: 'a' }); // a bad path should fail before the run
  const reportOnly = values['report-only'];
  return { devices, benchmarks, rounds, tiny, json, out, title, cold, inOrder, rangePeers, reportOnly, survey, beside };
}

function pick<T extends { id: string }>(all: T[], noun: string, ids?: string, group = ''): T[] {
  const matching = (text: string): T[] => {
    const exact = all.filter(({ id }) => id === text);
    const found = exact.length > 0 ? exact : all.filter(({ id }) => text !== '' && id.includes(text));
    if (found.length === 0) throw new Error(`--only '${text}' matches no ${noun}`);
    return found;
  };
  const picked = ids?.split(',').flatMap(matching) ?? all.filter(({ id }) => id.startsWith(group));
  if (picked.length === 0) throw new Error(`--group '${group}' matches no ${noun}`);
  return all.filter((each) => picked.includes(each));
}

function pickPeers(names?: string): Side[] {
  const named = (text: string): Side => {
    const peer = PEERS.find(({ name }) => name.toLowerCase() === text.toLowerCase());
    if (peer === undefined) throw new Error(`--against '${text}' names no peer`);
    return peer;
  };
  return names === undefined ? PEERS : [...new Set(names.split(',').map(named))];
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
