// The transfer rows beside the bare driver alone, which is what `uvec bench` runs.
import { type Device, UVec } from 'uvec';
import type { Benchmark, Row } from './benchmark.js';
import { TRANSFERS } from './benchmarks/transfers.js';
import { bareDriver } from './peers/driver-peers.js';
import { memcpy } from './peers/memcpy.js';
import { Absent, type Peer } from './peers/peer.js';
import type { Report } from './report.js';
import { type Plan, runBenchmarks } from './run.js';

/** Throws, saying why, if the device or its peer is not there. */
export async function runAgainstDriver(plan: Omit<Plan, 'benchmarks' | 'peers'>): Promise<Report> {
  UVec.zeros('uint8', 1, { device: plan.device }).dispose();
  const peer = await peerFor(plan.device);
  const benchmarks = TRANSFERS.map((benchmark) => judgedAgainst(peer, benchmark));
  const report = await runBenchmarks({ ...plan, benchmarks, peers: [peer] });
  if (peer === memcpy) report.notes.push('The device is emulated: these figures say nothing about a GPU.');
  if (plan.tiny) report.notes.push('The sizes are tiny, whatever the titles say.');
  return report;
}

async function peerFor(device: Device): Promise<Peer> {
  if (!device.startsWith('cuda')) return memcpy;
  return bareDriver(device).catch((error) => {
    if (!(error instanceof Absent)) throw error;
    throw new Error(`calling the bare driver needs koffi. Run "npm install @koromix/koffi-linux-${process.arch}".`);
  });
}

/** Drops the targets that name other peers. */
function judgedAgainst(peer: Peer, benchmark: Benchmark): Benchmark {
  const applies = ({ target }: Row): boolean =>
    target !== undefined && 'against' in target && target.against.every((name) => name === peer.name);
  return {
    ...benchmark,
    async *rows(setting, peers) {
      for await (const row of benchmark.rows(setting, peers)) yield applies(row) ? row : { ...row, target: undefined };
    },
  };
}
