import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as ops from 'uvec/ops';
import { expect, onTestFinished, test } from 'vitest';
import { CHECKOUT, stage } from '../../dist/bench/beside/builds.js';
import { compare } from '../../dist/bench/beside/compare.js';
import { meansOf } from '../../dist/bench/means.js';
import { formatSpread } from '../../dist/bench/output/spread-svg.js';
import type { Report } from '../../dist/bench/report.js';
import { AREAS, casesOf } from '../../dist/bench/survey/areas.js';
import { OPERATIONS } from '../../dist/bench/survey/features.js';
import { withTarget } from '../../dist/bench/survey/targets.js';
import { pythonWithNumPy } from '../support/numpy.js';

const MAIN = fileURLToPath(new URL('../../dist/bench/main.js', import.meta.url));

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-survey-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

function bench(...args: string[]) {
  const [python, out] = [pythonWithNumPy(), join(temporaryFolder(), 'report.json')];
  const PATH = python.includes('/') ? dirname(python) + delimiter + process.env.PATH : process.env.PATH;
  const all = [MAIN, '--tiny', '--device', 'emu:0', '--out', out, ...args];
  const result = spawnSync(process.execPath, all, { encoding: 'utf8', env: { ...process.env, PATH } });
  return { ...result, report: (): Report => JSON.parse(readFileSync(out, 'utf8')) };
}

/** A copy of this build, in which `code` replaces some exports of `uvec/ops`. */
function buildWith(code: string): string {
  const { root } = stage('copy', CHECKOUT, join(temporaryFolder(), 'build'));
  renameSync(join(root, 'dist/lib/ops.js'), join(root, 'dist/lib/real-ops.js'));
  writeFileSync(join(root, 'dist/lib/ops.js'), `export * from './real-ops.js';\n${code}`);
  return root;
}

test('every work of the survey runs on the emulator, and gives what its peer gives', () => {
  const { status, stdout, stderr, report } = bench('--survey', '--against', 'numpy,piscina');
  expect(status, stderr).toBe(0);
  expect(stdout).not.toMatch(/NaN|undefined|Infinity|Time ran out/);
  const { means, results } = report();
  expect(means.map(({ area }) => area)).toEqual([...AREAS.map(({ id }) => id), 'all']);
  // NumPy has no `bfloat16`, and needs further packages for Arrow and safetensors. Four jobs are loops, which only Numba has.
  const lacking = /bfloat16|Arrow|Safetensors|attractInTiles|transform|invertBatches|priceOption/;
  const unchecked = results.filter(({ figures, title }) => figures.length < 2 && !lacking.test(title));
  expect(unchecked).toEqual([]);
});

test('cases past their limits are counted, and the chart has a dot for each case, losses included', () => {
  const cases = [
    ['gpu-ops/0', 'sort', 14, 10],
    ['gpu-ops/1', 'scatter', 24, 10],
    ['gpu-ops/2', 'sum', 5, 10],
    ['cpu-ops/0', 'sum', 9, 1],
    ['cpu-ops/1', 'sum', 30, 10],
    ['first-use/0', 'matmul', 290_000, 1],
    ['first-use/1', 'sum', 130_000, 200_000],
  ];
  const tasks = cases.map(([id, work]) => ({ id, work, args: {} }));
  const results = cases.map(([id, , ...times]) => ({ id, figures: times.map((median) => ({ median })) }));
  const means = meansOf(results).map((mean) => withTarget(mean, results, tasks));
  expect(means.map(({ target }) => target?.casesPast)).toEqual([
    ['gpu-ops/0'],
    ['cpu-ops/1'],
    ['first-use/1'],
    undefined,
  ]);
  const chart = formatSpread({ machine: { cpu: 'a CPU', cores: 1, node: 'v20' }, peers: [], results, means });
  expect([chart.match(/<circle/g).length, chart.match(/behind in \d of \d/g)]).toEqual([
    7,
    ['behind in 2 of 3', 'behind in 2 of 2', 'behind in 1 of 2'],
  ]);
});

test('the survey has every operation, and its seed alone decides the cases', () => {
  const blocking = Object.keys(ops).filter((name) => !name.endsWith('Async') && name !== 'scope');
  expect(Object.keys(OPERATIONS).sort()).toEqual(blocking.sort());
  const draw = (seed: number) => AREAS.flatMap((area) => casesOf(area, seed, { device: 'cuda:0', tiny: false }));
  expect(draw(7)).toEqual(draw(7));
  expect(draw(7)).not.toEqual(draw(8));
  expect(draw(7).length).toBeGreaterThan(400);
});

test('a wrong result and a crash each fail the run, and the other cases go on', () => {
  const broken = buildWith(`
    export { min as max, minAsync as maxAsync } from './real-ops.js';
    export const sort = () => process.exit(1);
    export const sortAsync = sort;`);
  const { status, report } = bench('--survey', '--only', 'cpu-ops', '--beside', broken);
  const { errors, means } = report();
  expect(status).toBe(1);
  expect(errors).toHaveLength(2);
  expect(errors).toContainEqual(expect.stringMatching(/: max .*the result differs from that of the other build/));
  expect(errors).toContainEqual(expect.stringMatching(/the other build: sort .*has ended/));
  expect(means.at(-1).cases).toBe(Object.keys(OPERATIONS).length - 2);
});

test("the published rows run against the other build's library", () => {
  const broken = buildWith("export function argMax() { throw new Error('from the copy'); }");
  const { report } = bench('--only', 'launch,ops-cpu', '--beside', broken);
  const { errors, results } = report();
  expect([...new Set(errors)]).toEqual(['ops-cpu/argMax, the other build: from the copy']);
  expect(results[0].id).toBe('launch');
  expect(results[0].figures.map(({ name }) => name)).toEqual(['uvec', 'the other build']);
});

test('a row is slower than in the other build only if every further pass agrees', async () => {
  const ratios = { level: [1], unlucky: [2, 1.3, 1], slower: [2, 2, 2, 1.2] };
  let passes = 0;
  async function pass(_builds, again) {
    const ids = again?.results.map(({ id }) => id) ?? Object.keys(ratios);
    const results = ids.map((id) => ({ id, figures: [{ median: ratios[id][passes] }, { median: 1 }] }));
    passes++;
    return { results, notes: [], errors: [] };
  }
  const { results, means } = await compare([], { tiny: false, seconds: 1000, pass });
  expect(results.map(({ id, score, verdict }) => [id, score, verdict])).toEqual([
    ['level', 1, 'met'],
    ['unlucky', 1, 'met'],
    ['slower', 1.2, 'MISSED'],
  ]);
  expect(means.at(-1).geometricMean).toBeCloseTo(Math.cbrt(4));
});

test.each([
  [['--survey', '--only', 'nothing'], "--only 'nothing' matches no area"],
  [['--survey', '--seed', 'x'], '--seed must be a whole number'],
  [['--survey', '--against', 'jax'], "--against 'jax' names no peer"],
  [['--seed', '1'], 'need --survey'],
  [['--beside', tmpdir()], 'lacks package.json, dist/lib'],
])('%j is refused', (args, reason) => {
  expect(bench(...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(reason) });
});
