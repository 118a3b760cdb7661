// Measures uvec beside its peers in one run, since only figures from the same run can be compared.
import { writeFileSync } from 'node:fs';
import type { Device } from 'uvec';
import { parseOptions } from './options.js';
import { formatJson } from './output/json.js';
import { formatTable } from './output/table.js';
import { bareDriver, koffiWithPlainMemory } from './peers/driver-peers.js';
import { memcpy } from './peers/memcpy.js';
import type { Peer } from './peers/peer.js';
import { cupy, pytorch } from './peers/python.js';
import { runBenchmarks } from './run.js';

const { json, out, devices, reportOnly, ...options } = parseOptions();

function startPeers(device: Device): (Peer | Promise<Peer>)[] {
  const { benchmarks } = options;
  if (device === 'cpu' || benchmarks.every(({ needs }) => needs === 'host')) return [];
  if (!device.startsWith('cuda')) return [memcpy];
  const needsAll = benchmarks.some(({ needs }) => needs === 'peers');
  return (needsAll ? [bareDriver, cupy, pytorch, koffiWithPlainMemory] : [bareDriver]).map((start) => start(device));
}

for (const device of devices) {
  const report = await runBenchmarks({ ...options, device, peers: startPeers(device), onProgress: console.error });
  console.error(`${process.uptime().toFixed(1).padStart(5)} s  in all`);
  console.log(json ? formatJson(report) : formatTable(report));
  if (out !== undefined) writeFileSync(out, `${formatJson(report)}\n`);
  const missed = report.results.some(({ verdict }) => verdict === 'MISSED');
  if (report.errors.length > 0 || (missed && !reportOnly)) process.exitCode = 1;
}
