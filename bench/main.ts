// Measures uvec beside its peers in one run, since only figures from the same run can be compared.
import { writeFileSync } from 'node:fs';
import type { Device } from 'uvec';
import { compareBuilds } from './beside/compare.js';
import { rowsComparison } from './beside/rows.js';
import { parseOptions } from './options.js';
import { formatJson } from './output/json.js';
import { formatMeans } from './output/means.js';
import { formatTable } from './output/table.js';
import { bareDriver, koffiWithPlainMemory } from './peers/driver-peers.js';
import { memcpy } from './peers/memcpy.js';
import type { Peer } from './peers/peer.js';
import { cupy, pytorch } from './peers/python.js';
import type { Report } from './report.js';
import { runBenchmarks } from './run.js';
import { runSurvey, surveyComparison } from './survey/run.js';

const { json, out, devices, reportOnly, survey, beside, ...options } = parseOptions();

function startPeers(device: Device): (Peer | Promise<Peer>)[] {
  const { benchmarks } = options;
  if (device === 'cpu' || benchmarks.every(({ needs }) => needs === 'host')) return [];
  if (!device.startsWith('cuda')) return [memcpy];
  const needsAll = benchmarks.some(({ needs }) => needs === 'peers');
  return (needsAll ? [bareDriver, cupy, pytorch, koffiWithPlainMemory] : [bareDriver]).map((start) => start(device));
}

function run(device: Device): Promise<Report> {
  const plan = { ...options, device, peers: [], onProgress: console.error };
  if (beside !== undefined)
    return compareBuilds(beside, survey ? surveyComparison(plan, survey) : rowsComparison(plan));
  return survey ? runSurvey(plan, survey) : runBenchmarks({ ...plan, peers: startPeers(device) });
}

for (const device of devices) {
  const report = await run(device);
  console.error(`${process.uptime().toFixed(1).padStart(5)} s  in all`);
  console.log(json ? formatJson(report) : report.means ? formatMeans(report) : formatTable(report));
  if (out !== undefined) writeFileSync(out, `${formatJson(report)}\n`);
  const missed = report.results.some(({ verdict }) => verdict === 'MISSED');
  if (report.errors.length > 0 || (missed && !reportOnly)) process.exitCode = 1;
}
