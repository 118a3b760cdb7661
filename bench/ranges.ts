// copyRanges against a plain loop on the CPU, and against CUB, one block per range and a flat copy on a GPU.
// The GPU peers are built with nvcc, unless the argument names a build of bench/peers/ranges-peers.cc.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { copyRanges, type Device, devices, synchronize, UVec } from 'uvec';
import { makeWorkload, type Sizes, type Workload } from './range-workloads.js';

const MiB = 2 ** 20;
const GPU_ROUNDS = 501;
const CPU_ROUNDS = 7;
const TINY: Sizes = { shortest: 4, longest: 64 };
const GPU_WORK: [name: string, sizes: Sizes, againstFlat: boolean][] = [
  ['4-64 B', TINY, false],
  ['256 B-4 KiB', { shortest: 256, longest: 4096 }, false],
  ['64 KiB-1 MiB', { shortest: 65536, longest: MiB }, true],
  ['128 MiB among 256 B-4 KiB', { shortest: 256, longest: 4096, huge: 128 * MiB }, true],
];

function medianMs(rounds: number, call: () => void): number {
  const samples = Array.from({ length: 3 + rounds }, () => {
    const start = performance.now();
    call();
    return performance.now() - start;
  });
  return samples.slice(3).sort((a, b) => a - b)[rounds >> 1];
}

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

/** From the call to completion, with the descriptors on the device. */
function timeUvec(work: Workload, device: Device, rounds: number): number {
  const input = pattern(work.bytes);
  const vectors = {
    source: UVec.from(input, { device }),
    target: UVec.zeros('uint8', work.bytes, { device }),
    sourceBegins: UVec.from(work.sourceBegins, { device }),
    targetBegins: UVec.from(work.targetBegins, { device }),
    lengths: UVec.from(work.lengths, { device }),
  };
  const ms = medianMs(rounds, () => {
    copyRanges(vectors);
    synchronize(device);
  });
  const expected = new Uint8Array(work.bytes);
  plainLoop(input, expected, work);
  assert.equal(Buffer.compare(vectors.target.toTypedArray(), expected), 0, 'the copy is wrong');
  for (const vector of Object.values(vectors)) vector.dispose();
  return ms;
}

/** The best time under each name. */
function timePeers(program: string, table: string, work: Workload): Record<string, number> {
  const columns = [work.sourceBegins, work.targetBegins, work.lengths];
  writeFileSync(table, Buffer.concat(columns.map(({ buffer }) => new Uint8Array(buffer))));
  const args = [table, work.lengths.length, work.bytes, GPU_ROUNDS].map(String);
  const best: Record<string, number> = {};
  for (const line of execFileSync(program, args, { encoding: 'utf8' }).trim().split('\n')) {
    const [name, ms] = line.split(' ');
    best[name] = Math.min(best[name] ?? Infinity, Number(ms));
  }
  return best;
}

function judge(ratio: number, of: string, target: number): void {
  console.log(`  ${ratio.toFixed(2)} x ${of}, target ${target}: ${ratio >= target ? 'met' : 'MISSED'}`);
}

function benchCpu(): void {
  const work = makeWorkload(TINY, Infinity, 1e6);
  const [source, target] = [pattern(work.bytes), new Uint8Array(work.bytes)];
  const loop = medianMs(CPU_ROUNDS, () => plainLoop(source, target, work));
  const uvec = timeUvec(work, 'cpu', CPU_ROUNDS);
  console.log(`${availableParallelism()} CPU cores, a million ranges of 4-64 B`);
  console.log(`  uvec ${uvec.toFixed(1)} ms, plain loop ${loop.toFixed(1)} ms`);
  judge(loop / uvec, 'the loop', 3);
}

function buildPeers(program: string): string {
  const code = fileURLToPath(new URL('../../bench/peers/ranges-peers.cc', import.meta.url));
  execFileSync('nvcc', ['-x', 'cu', '-O3', '-std=c++17', '-arch=native', code, '-o', program], { stdio: 'inherit' });
  return program;
}

function benchGpu(gpu: string, folder: string): void {
  const program = process.argv[2] ?? buildPeers(join(folder, 'peers'));
  const table = join(folder, 'table');
  for (const [name, sizes, againstFlat] of GPU_WORK) {
    const work = makeWorkload(sizes, 256 * MiB, Infinity);
    const times: Record<string, number> = {
      uvec: timeUvec(work, 'cuda:0', GPU_ROUNDS),
      ...timePeers(program, table, work),
    };
    const rates = Object.entries(times).map(([who, ms]) => `${who} ${((2 * work.bytes) / ms / 1e6).toFixed(0)}`);
    console.log(`${gpu}, 256 MiB in ranges of ${name}\n  GB/s read + written: ${rates.join(', ')}`);
    judge(Math.min(times.cub, times.block) / times.uvec, 'the better peer', 1.1);
    if (againstFlat) judge(times.flat / times.uvec, 'a flat copy', 0.8);
  }
}

benchCpu();
const gpu = devices().find(({ id }) => id === 'cuda:0');
if (gpu) {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-ranges-'));
  try {
    benchGpu(gpu.name, folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
