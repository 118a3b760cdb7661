// The survey, beside its peers or beside another build. Either has a fixed time.
import { availableParallelism } from 'node:os';
import { CHECKOUT } from '../beside/builds.js';
import type { Comparison } from '../beside/compare.js';
import { meansOf } from '../means.js';
import type { Report } from '../report.js';
import type { Plan } from '../run.js';
import { type Area, casesOf } from './areas.js';
import type { Case } from './case.js';
import { type Effort, Pass, serverOf } from './pass.js';
import { type Side, uvecSide } from './sides.js';
import { withTarget } from './targets.js';

export interface SurveyOptions {
  seed: number;
  areas: Area[];
  peers: Side[];
}

const BESIDE_PEERS: Effort = { warmUpMs: 30, turnMs: 6, budgetMs: 150, processes: 1 };
const BESIDE_BUILD: Effort = { warmUpMs: 15, turnMs: 3, budgetMs: 80, processes: 1 };
const AGAIN: Effort = { warmUpMs: 60, turnMs: 4, budgetMs: 200, processes: 3 };

const SURVEY_MS = 215_000;
const COMPILING_MS = 25_000;
const FIRST_PASS_MS = 75_000;

/** One after another, compiling would take minutes. So several processes first fill the caches on disk. */
async function compileAhead(sides: Side[], cases: Case[]): Promise<void> {
  const deadline = performance.now() + COMPILING_MS;
  const working = sides
    .filter(({ compiles }) => compiles)
    .flatMap((side) => {
      const waiting = cases.filter((task) => side.takes(task) && task.via !== 'first');
      return Array.from({ length: Math.min(8, availableParallelism() >> 1) }, async () => {
        const server = serverOf(side, deadline);
        while (waiting.length > 0 && performance.now() < deadline) {
          const task = { ...waiting.pop(), via: 'blocking' };
          // A failure shows again when the case is measured.
          await server
            .call<boolean>('prepare', { task })
            .then((isAble) => (isAble ? server.call('finish') : undefined))
            .catch(() => {});
        }
        await server.close();
      });
    });
  await Promise.all(working);
}

function drawCases(plan: Plan, { areas, seed }: SurveyOptions): Case[] {
  return areas.flatMap((area) => casesOf(area, seed, plan));
}

function describe({ device, tiny }: Plan, { seed }: SurveyOptions, cases: Case[]): string[] {
  return [
    `The seed ${seed} drew ${cases.length} cases.`,
    ...(device === 'cpu' ? ['Skipped the areas that need a GPU.'] : []),
    ...(device.startsWith('emu') ? ['The device is emulated: its figures say nothing about a GPU.'] : []),
    ...(tiny ? ['The sizes are tiny, and nothing is warmed up.'] : []),
  ];
}

export async function runSurvey(plan: Plan, options: SurveyOptions): Promise<Report> {
  const cases = drawCases(plan, options);
  const peers = options.peers.filter((peer) => cases.some(peer.takes));
  const pass = new Pass(
    plan,
    [uvecSide({ name: 'uvec', root: CHECKOUT }), ...peers],
    BESIDE_PEERS,
    performance.now() + SURVEY_MS,
  );
  const sides = await pass.startPeers();
  if (!plan.tiny) await compileAhead(sides, cases);
  plan.onProgress?.(`${process.uptime().toFixed(1).padStart(5)} s  (starting the peers)`);
  const report = await pass.run(cases);
  report.notes.unshift(...describe(plan, options, cases));
  return { ...report, means: meansOf(report.results).map((mean) => withTarget(mean, report.results, cases)) };
}

export function surveyComparison(plan: Plan, options: SurveyOptions): Comparison {
  const all = drawCases(plan, options);
  return {
    tiny: plan.tiny,
    seconds: 100,
    async pass(builds, again) {
      const cases = all.filter(({ id }) => again?.results.some((result) => result.id === id) ?? true);
      const deadline = again?.deadline ?? performance.now() + FIRST_PASS_MS;
      const report = await new Pass(plan, builds.map(uvecSide), again ? AGAIN : BESIDE_BUILD, deadline).run(cases);
      report.notes.unshift(...describe(plan, options, cases));
      return report;
    },
  };
}
