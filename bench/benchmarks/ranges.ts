// copyRanges against a plain loop on the CPU, and against CUB, one block per range and a flat copy on a GPU.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { copyRanges, UVec } from 'uvec';
import { type Benchmark, type Contender, isSelected, type Row, type Setting } from '../benchmark.js';
import { Absent } from '../peers/peer.js';
import { isOnPath, startProgram } from '../peers/program.js';
import { KiB, MiB } from '../sizes.js';
import { makeWorkload, type Sizes, type Workload } from './range-workloads.js';
import { FLAT, PLAIN_LOOP, paceOn, remote, settled, warmUpCalls } from './settled.js';

const RIVALS = ['CUB', 'block of bytes'];
/** One block per range too, but tuned: 16 bytes a thread, whatever the alignment. */
const TUNED = 'block of words';
const TINY: Sizes = { shortest: 4, longest: 64 };
const SMALL: Sizes = { shortest: 256, longest: 4 * KiB };
const GPU_WORK: [part: string, name: string, sizes: Sizes, againstFlat: boolean][] = [
  ['tiny', '4-64 B', TINY, false],
  ['small', '256 B-4 KiB', SMALL, false],
  ['large', '64 KiB-1 MiB', { shortest: 64 * KiB, longest: MiB }, true],
  ['mixed', '128 MiB among 256 B-4 KiB', { ...SMALL, huge: 128 * MiB }, true],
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

/** The descriptors are on the device. */
function* race(
  setting: Setting,
  work: Workload,
  peers: Contender[],
  terms: Omit<Row, 'contenders' | 'pace'>,
): Iterable<Row> {
  const { device } = setting;
  const input = pattern(work.bytes);
  const vectors = {
    source: UVec.from(input, { device }),
    target: UVec.zeros('uint8', work.bytes, { device }),
    sourceBegins: UVec.from(work.sourceBegins, { device }),
    targetBegins: UVec.from(work.targetBegins, { device }),
    lengths: UVec.from(work.lengths, { device }),
  };
  const check = (): void => {
    const expected = new Uint8Array(work.bytes);
    plainLoop(input, expected, work);
    assert.equal(Buffer.compare(vectors.target.toTypedArray(), expected), 0, 'the copy is wrong');
  };
  const uvec = settled('uvec', setting, () => copyRanges(vectors), check);
  yield { ...terms, contenders: [uvec, ...peers], pace: paceOn(device), bytes: 2 * work.bytes };
  for (const vector of Object.values(vectors)) vector.dispose();
}

export const rangesOnCpu: Benchmark = {
  id: 'ranges-cpu',
  needs: 'host',
  *rows(given) {
    const setting: Setting = { ...given, device: 'cpu' };
    const work = makeWorkload(TINY, Infinity, setting.tiny ? 100 : 1e6, setting.inOrder);
    const [source, target] = [pattern(work.bytes), new Uint8Array(work.bytes)];
    yield* race(setting, work, [settled(PLAIN_LOOP, setting, () => plainLoop(source, target, work))], {
      title: 'a million ranges of 4-64 B on the CPU',
      target: { kind: 'speed', bound: 3, against: [PLAIN_LOOP] },
    });
  },
};

function buildPeers(program: string): string {
  if (!isOnPath('nvcc')) throw new Absent('the ranges on a GPU', 'their peers need nvcc.');
  const code = fileURLToPath(new URL('../../../bench/peers/ranges-peers.cc', import.meta.url));
  execFileSync('nvcc', ['-x', 'cu', '-O3', '-std=c++17', '-arch=native', code, '-o', program]);
  return program;
}

export const rangesOnGpu: Benchmark = {
  id: 'ranges',
  needs: 'device',
  async *rows(setting) {
    const { device, tiny, inOrder } = setting;
    const [source, target] = [0, 1].map(() => UVec.zeros('uint8', 1, { device }));
    const [sourceBegins, targetBegins, lengths] = [0, 0, 1].map((value) => UVec.scalar('uint32', value, { device }));
    warmUpCalls(setting, () => copyRanges({ source, target, sourceBegins, targetBegins, lengths }));
    const folder = mkdtempSync(join(tmpdir(), 'uvec-ranges-'));
    try {
      const hasPeers = device.startsWith('cuda') && !tiny && !setting.alone;
      const program = hasPeers ? (setting.rangePeers ?? buildPeers(join(folder, 'peers'))) : undefined;
      for (const [part, name, sizes, againstFlat] of GPU_WORK.slice(0, tiny ? 1 : undefined)) {
        const title = `256 MiB in ranges of ${name}`;
        if (!isSelected(title, setting)) continue;
        const work = makeWorkload(sizes, tiny ? KiB : 256 * MiB, Infinity, inOrder);
        const table = join(folder, 'table');
        const columns = [work.sourceBegins, work.targetBegins, work.lengths];
        writeFileSync(table, Buffer.concat(columns.map(({ buffer }) => new Uint8Array(buffer))));
        const peers = program && startProgram(program, [table, work.lengths.length, work.bytes].map(String), 'a GPU');
        try {
          if (peers) await peers.ask(FLAT); // it first tunes and checks itself, and needs the GPU alone for that
          yield* race(setting, work, peers ? [...RIVALS, TUNED, FLAT].map((each) => remote(each, peers, each)) : [], {
            part,
            title,
            target: { kind: 'speed', bound: 1.1, against: RIVALS },
            furtherTargets: {
              tuned: { kind: 'speed', bound: 1.1, against: [TUNED] },
              flat: againstFlat ? { kind: 'speed', bound: 0.8, against: [FLAT] } : undefined,
            },
            unjudged: inOrder && 'ranges that are in order on one side',
          });
        } finally {
          if (peers) peers.close();
        }
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
  },
};
