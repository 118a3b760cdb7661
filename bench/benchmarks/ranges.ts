// copyRanges against a plain loop on the CPU, and against CUB, one block per range and a flat copy on a GPU.
// Usage: npm run bench:ranges [-- [--cold] [--only TEXT] [--in-order source|target] [--peers PROGRAM]]
// The GPU peers are built with nvcc, unless --peers names a build of bench/peers/ranges-peers.cc.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { copyRanges, type Device, devices, synchronize, UVec } from 'uvec';
import { startProgram } from './peers/program.js';
import { makeWorkload, type Side, type Sizes, type Workload } from './range-workloads.js';
import { medians, type Sample, timed } from './turns.js';

const MiB = 2 ** 20;
const GPU_ROUNDS = 21;
const CPU_ROUNDS = 5;
const RIVALS = ['CUB', 'block of bytes'];
/** One block per range too, but tuned: 16 bytes a thread, whatever the alignment. */
const TUNED = 'block of words';
const FLAT = 'flat copy';
const TINY: Sizes = { shortest: 4, longest: 64 };
const GPU_WORK: [name: string, sizes: Sizes, againstFlat: boolean][] = [
  ['4-64 B', TINY, false],
  ['256 B-4 KiB', { shortest: 256, longest: 4096 }, false],
  ['64 KiB-1 MiB', { shortest: 65536, longest: MiB }, true],
  ['128 MiB among 256 B-4 KiB', { shortest: 256, longest: 4096, huge: 128 * MiB }, true],
];

function pattern(bytes: number): Uint8Array {
  const values = new Uint8Array(bytes);
  for (let i = 0; i < bytes; i++) values[i] = Math.imul(i, 0x9e3779b1) >>> 24;
  return values;
}

function plainLoop(source: Uint8Array, target: Uint8Array, { sourceBegins, targetBegins, lengths }: Workload): void {
  for (let range = 0; range < lengths.length; range++) {
    const from = sourceBegins[range];
    const to = targetBegins[range];
    const length = lengths[range];
    for (let i = 0; i < length; i++) target[to + i] = source[from + i];
  }
}

/** Small copies, until V8 has compiled the call as it has in any program that makes many. */
function warmUp(device: Device): void {
  const [source, target] = [0, 1].map(() => UVec.zeros('uint8', 1, { device }));
  const [sourceBegins, targetBegins, lengths] = [0, 0, 1].map((value) => UVec.scalar('uint32', value, { device }));
  for (let round = 0; round < 5000; round++) {
    copyRanges({ source, target, sourceBegins, targetBegins, lengths });
    synchronize(device);
  }
}

/** uvec's median, with the descriptors on the device, and then each peer's. */
async function race(work: Workload, device: Device, peers: Sample[], rounds: number): Promise<number[]> {
  const input = pattern(work.bytes);
  const vectors = {
    source: UVec.from(input, { device }),
    target: UVec.zeros('uint8', work.bytes, { device }),
    sourceBegins: UVec.from(work.sourceBegins, { device }),
    targetBegins: UVec.from(work.targetBegins, { device }),
    lengths: UVec.from(work.lengths, { device }),
  };
  const uvec = timed(device, () => copyRanges(vectors));
  if (device !== 'cpu' && !values.cold) warmUp(device);
  const times = await medians([uvec, ...peers], rounds >> 2, rounds);
  const expected = new Uint8Array(work.bytes);
  plainLoop(input, expected, work);
  assert.equal(Buffer.compare(vectors.target.toTypedArray(), expected), 0, 'the copy is wrong');
  for (const vector of Object.values(vectors)) vector.dispose();
  return times;
}

async function raceOnGpu(work: Workload, program: string, table: string): Promise<Record<string, number>> {
  const columns = [work.sourceBegins, work.targetBegins, work.lengths];
  writeFileSync(table, Buffer.concat(columns.map(({ buffer }) => new Uint8Array(buffer))));
  const peers = startProgram(program, [table, work.lengths.length, work.bytes].map(String), 'a CUDA GPU');
  const names = [...RIVALS, TUNED, FLAT];
  try {
    const samples = names.map((name) => () => peers.ask(name).then(Number));
    await samples[0](); // it tunes and checks its peers first, and needs the GPU to itself for that
    const times = await race(work, 'cuda:0', samples, GPU_ROUNDS);
    return Object.fromEntries(['uvec', ...names].map((name, i) => [name, times[i]]));
  } finally {
    peers.close();
  }
}

function judge(ratio: number, of: string, target: number): void {
  console.log(`  ${ratio.toFixed(2)} x ${of}, target ${target}: ${ratio >= target ? 'met' : 'MISSED'}`);
}

async function benchCpu(inOrder: Side | undefined): Promise<void> {
  const work = makeWorkload(TINY, Infinity, 1e6, inOrder);
  const [source, target] = [pattern(work.bytes), new Uint8Array(work.bytes)];
  const [uvec, loop] = await race(work, 'cpu', [timed('cpu', () => plainLoop(source, target, work))], CPU_ROUNDS);
  console.log(`${availableParallelism()} CPU cores, a million ranges of 4-64 B`);
  console.log(`  uvec ${uvec.toFixed(1)} ms, plain loop ${loop.toFixed(1)} ms`);
  judge(loop / uvec, 'the loop', 3);
}

function buildPeers(program: string): string {
  const code = fileURLToPath(new URL('../../bench/peers/ranges-peers.cc', import.meta.url));
  execFileSync('nvcc', ['-x', 'cu', '-O3', '-std=c++17', '-arch=native', code, '-o', program], { stdio: 'inherit' });
  return program;
}

async function benchGpu(
  gpu: string,
  program: string,
  table: string,
  inOrder: Side | undefined,
  only = '',
): Promise<void> {
  for (const [name, sizes, againstFlat] of GPU_WORK.filter(([name]) => name.includes(only))) {
    const work = makeWorkload(sizes, 256 * MiB, Infinity, inOrder);
    const times = await raceOnGpu(work, program, table);
    const rates = Object.entries(times).map(([who, ms]) => `${who} ${((2 * work.bytes) / ms / 1e6).toFixed(0)}`);
    console.log(`${gpu}, 256 MiB in ranges of ${name}\n  GB/s read + written: ${rates.join(', ')}`);
    judge(Math.min(...RIVALS.map((rival) => times[rival])) / times.uvec, 'the better of CUB and block of bytes', 1.1);
    judge(times[TUNED] / times.uvec, TUNED, 1.1);
    if (againstFlat) judge(times[FLAT] / times.uvec, 'a flat copy', 0.8);
  }
}

const { values } = parseArgs({
  options: {
    cold: { type: 'boolean' },
    only: { type: 'string' },
    'in-order': { type: 'string' },
    peers: { type: 'string' },
  },
});
const inOrder = values['in-order'];
assert(inOrder === undefined || inOrder === 'source' || inOrder === 'target', '--in-order takes source or target');
if (inOrder) console.log(`The ${inOrder} is in order. The targets are set for both sides shuffled.`);
if ('CPU'.includes(values.only ?? '')) await benchCpu(inOrder);
const gpu = devices().find(({ id }) => id === 'cuda:0');
if (gpu) {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-ranges-'));
  try {
    const program = values.peers ?? buildPeers(join(folder, 'peers'));
    await benchGpu(gpu.name, program, join(folder, 'table'), inOrder, values.only);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
