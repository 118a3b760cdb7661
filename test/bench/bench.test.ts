import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import type { Benchmark, Contender, Target } from '../../dist/bench/benchmark.js';
import { BENCHMARKS } from '../../dist/bench/benchmarks/index.js';
import { formatMarkdown } from '../../dist/bench/output/markdown.js';
import { formatSvg } from '../../dist/bench/output/svg.js';
import { Absent } from '../../dist/bench/peers/peer.js';
import type { Report } from '../../dist/bench/report.js';
import { runBenchmarks } from '../../dist/bench/run.js';
import { local } from '../../dist/bench/trial.js';

const MAIN = fileURLToPath(new URL('../../dist/bench/main.js', import.meta.url));
const CHART = fileURLToPath(new URL('../../dist/bench/chart.js', import.meta.url));

const bench = (...args: string[]) => spawnSync(process.execPath, [MAIN, ...args], { encoding: 'utf8' });

test('every benchmark runs on the emulator, and its JSON can be drawn and tabulated', () => {
  const directory = mkdtempSync(join(tmpdir(), 'uvec-bench-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const out = join(directory, 'results.json');
  const { status, stdout, stderr } = bench('--device', 'emu:0', '--tiny', '--out', out);
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/Targets: 0 met, \d+ not judged, 0 missed/);

  const report: Report = JSON.parse(readFileSync(out, 'utf8'));
  expect(new Set(report.results.map(({ id }) => id.split('/')[0])).size).toBe(BENCHMARKS.length);
  for (const text of [stdout, formatSvg(report), formatMarkdown(report)]) {
    expect(text).toContain('memcpy');
    expect(text).not.toMatch(/NaN|undefined|Infinity/);
  }
});

test('a chart of some rows has them in the order given, each beside its rival alone', () => {
  const directory = mkdtempSync(join(tmpdir(), 'uvec-bench-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [json, svg] = [join(directory, 'results.json'), join(directory, 'chart.svg')];
  const figures = Object.entries({ uvec: 10, slow: 80, fast: 20 }).map(([name, median]) => ({ name, median }));
  const target = { kind: 'speed', bound: 1, against: ['slow', 'fast'] };
  const results = ['a', 'b', 'c'].map((id) => ({ id, title: `row ${id}`, figures, target }));
  writeFileSync(json, JSON.stringify({ machine: {}, peers: [], results }));
  const chart = (...ids) => spawnSync(process.execPath, [CHART, json, svg, ...ids], { encoding: 'utf8' });

  expect(chart('c', 'a').status).toBe(0);
  expect(
    readFileSync(svg, 'utf8')
      .match(/(?<=>)(row .|slow|fast|\d\.00×)(?=<)/g)
      .join(),
  ).toBe('row c,fast,2.00×,row a,fast,2.00×');
  expect(chart('d')).toMatchObject({ status: 2, stderr: expect.stringContaining("no row with the id 'd'") });
});

test('targets are judged against the fastest rival, and a failure stops nothing else', async () => {
  const taking = (name: string, time: number): Contender => local(name, () => ({ run: () => time }));
  const broken = local('broken', () => ({ run: () => Promise.reject(new Error('wrong data')) }));
  const contenders = [taking('uvec', 10), broken, taking('slow', 30), taking('fast', 5)];
  const pace = { warmUps: 0, skipped: 0, kept: 1, rounds: 3 };
  const targets: Target[] = [
    { kind: 'speed', bound: 3, against: ['slow'] },
    { kind: 'speed', bound: 1, against: ['slow', 'fast'] },
    { kind: 'speed', bound: 1, against: ['slow', 'broken'] },
    { kind: 'time', bound: 2, against: ['fast'] },
    { kind: 'excess', bound: 4, against: ['fast'] },
    { kind: 'worst', bound: 10 },
  ];
  const benchmarks: Benchmark[] = [
    { id: 'throws', needs: 'device', rows: () => expect.unreachable('no memory') },
    { id: 'rows', needs: 'host', rows: () => targets.map((target) => ({ title: '', contenders, pace, target })) },
  ];
  const peers = [Promise.reject(new Absent('CuPy', 'not installed.'))];
  const { results, errors, notes } = await runBenchmarks({ device: 'emu:0', tiny: false, benchmarks, peers });

  expect(results.map(({ score, verdict }) => `${score} ${verdict}`).join()).toBe(
    '3 met,0.5 MISSED,3 not judged,2 met,5 MISSED,10 MISSED',
  );
  expect(errors).toContain('rows, broken: wrong data');
  expect(errors.at(-1)).toMatch(/^throws: .*no memory/);
  expect(notes).toContain('Skipped CuPy: not installed.');
});

test('a group can be picked, with its rows by title, and devices', () => {
  const titles = (...args: string[]) =>
    JSON.parse(bench('--tiny', '--json', '--cold', ...args).stdout).results.map(({ title }) => title);
  expect(titles('--group', 'ranges', '--only', 'CPU', '--in-order', 'target', 'emu:0')).toEqual([
    'a million ranges of 4-64 B on the CPU',
  ]);
  expect(titles('--group', 'tensors', 'cpu')).toHaveLength(1);
});

test('an unknown benchmark is refused', () => {
  const { status, stderr } = bench('--only', 'nothing');
  expect(status).toBe(2);
  expect(stderr).toContain("--only 'nothing' matches no benchmark");
});
