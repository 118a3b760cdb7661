// Compares this build with another. Both are staged alike and run in new processes, so that neither is favoured.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { meansOf, ratioOf } from '../means.js';
import type { Report, Result } from '../report.js';
import { type Build, CHECKOUT, stage } from './builds.js';

const OTHER = 'the other build';
const BOUND = 1.1;
const FURTHER_PASSES = 3;

export interface Comparison {
  /** A tiny run is not judged. */
  tiny: boolean;
  /** The time for all passes. Those after the first get 30 % of it at least. */
  seconds: number;
  /** Measures everything in new processes, or with more turns only `again.results`, until `again.deadline`. */
  pass(builds: Build[], again?: { results: Result[]; deadline: number }): Promise<Report>;
}

export async function compareBuilds(other: string, comparison: Comparison): Promise<Report> {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-beside-'));
  try {
    const builds = [stage('uvec', CHECKOUT, join(folder, 'a')), stage(OTHER, other, join(folder, 'b'))];
    return { ...(await compare(builds, comparison)), peers: [`the build in ${other}`] };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * Among hundreds of rows some seem slower by chance, and a process can be unlucky for all of its life. So a row is
 * slower only if further passes agree. The means are of the first pass, since repeating only the losses would flatter.
 */
export async function compare(builds: Build[], { tiny, seconds, pass }: Comparison): Promise<Report> {
  const started = performance.now();
  const report = await pass(builds);
  report.means = meansOf(report.results);
  if (tiny) return report;

  const deadline = Math.max(started + seconds * 1000, performance.now() + seconds * 300);
  const seemSlower = (): Result[] => report.results.filter((result) => ratioOf(result) > BOUND);
  const repeated = new Set<string>();
  for (let count = 0; count < FURTHER_PASSES && seemSlower().length > 0 && performance.now() < deadline; count++) {
    const { results, errors } = await pass(builds, { results: seemSlower(), deadline });
    report.results = report.results.map((old) => results.find(({ id }) => id === old.id) ?? old);
    report.errors.push(...errors);
    for (const { id } of results) repeated.add(id);
  }
  for (const result of report.results.filter(({ figures }) => figures.length > 1)) {
    result.target = { kind: 'time', bound: BOUND, against: [OTHER] };
    result.score = Number(ratioOf(result).toPrecision(4));
    result.verdict = ratioOf(result) <= BOUND ? 'met' : repeated.has(result.id) ? 'MISSED' : 'not judged';
  }
  const open = report.results.filter(({ verdict }) => verdict === 'not judged').map(({ id }) => id);
  report.notes.push(
    `${repeated.size} rows seemed slower, and were measured again. The table of areas is from before that.`,
  );
  if (open.length > 0)
    report.notes.push(`These seemed slower, but time ran out to measure them again: ${open.join(', ')}.`);
  return report;
}
