// What the example prints.
import { type DType, devices, type UVec } from 'uvec';

export interface Score {
  digit: number;
  correct: number;
  total: number;
}

import type { Options } from './options.js';

export function printPlan({ device, isFallback, queries, workers }: Options): void {
  if (isFallback) console.log('No GPU found: using an emulated one, whose kernels run on the CPU.');
  const id = device === 'cuda' ? 'cuda:0' : device;
  console.log(`Device: ${id} (${devices().find((info) => info.id === id)?.name ?? 'emulated'})`);
  console.log(`Test digits: ${queries}, workers: ${workers}\n`);
}

export function printProgress(done: number, total: number): void {
  const end = process.stdout.isTTY && done < total ? '\r' : '\n';
  process.stdout.write(`classified ${done}/${total}${end}`);
}

export function printScores(scores: Score[], elapsedMs: number): void {
  const row = (...cells: (string | number)[]) => console.log(cells.map((cell) => `${cell}`.padStart(9)).join(' '));
  console.log();
  row('digit', 'correct', 'total', 'accuracy');
  for (const { digit, correct, total } of scores.toSorted((a, b) => a.digit - b.digit)) {
    row(digit, correct, total, total === 0 ? '-' : `${((100 * correct) / total).toFixed(2)} %`);
  }
  const sum = (key: 'correct' | 'total') => scores.reduce((result, score) => result + score[key], 0);
  console.log(`\n${sum('correct')} of ${sum('total')} correct`);
  console.log(`Time: ${(elapsedMs / 1000).toFixed(2)} s, loading and starting the workers included`);
}

export function printCopies(vectors: Record<string, Pick<UVec<DType>, 'transfers'>>): void {
  const describe = ({ count, bytes }: { count: number; bytes: number }, noun: string) =>
    `${count} ${noun}${count === 1 ? '' : 's'} (${bytes} bytes)`;
  console.log('\nCopies:');
  for (const [name, vector] of Object.entries(vectors)) {
    const { toDevice, toHost } = vector.transfers();
    console.log(`  ${`${name}:`.padEnd(17)}${describe(toDevice, 'upload')}, ${describe(toHost, 'download')}`);
  }
}
