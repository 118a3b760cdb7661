// `each` kernels against the same loops in CUDA C, and their first result against CuPy's.
import assert from 'node:assert/strict';
import { type Benchmark, isSelected, type Row, type Setting } from '../benchmark.js';
import { computePeers } from '../peers/compute.js';
import { CUPY, type Peer, PYTORCH } from '../peers/peer.js';
import { type Prepared, WORKLOADS, type Workload } from './each-workloads.js';
import { NEW_PROCESS, processes } from './new-process.js';
import { paceOn, settled, warmUpCalls } from './settled.js';

const CUDA_C = 'CUDA C';

function checkAlike({ launches, newOutput }: Prepared, isExact: boolean): void {
  const [found, expected] = [launches.each, launches.cuda].map((launch) => {
    const out = newOutput();
    launch(out);
    const elements = out.toTypedArray() as Float32Array;
    out.dispose();
    return elements;
  });
  const wrong = found.findIndex((value, at) => !(Math.abs(value - expected[at]) <= (isExact ? 0 : 1e-6)));
  assert.equal(wrong, -1, `element ${wrong} is ${found[wrong]}, and ${expected[wrong]} in CUDA C`);
}

async function* race(
  setting: Setting,
  peers: Peer[],
  { part, title, bound, isExact, prepare }: Workload,
): AsyncIterable<Row> {
  const prepared = prepare(setting);
  const out = prepared.newOutput();
  const isOnGpu = setting.device.startsWith('cuda');
  const others = computePeers(part === 'fused' ? peers.filter(({ name }) => name === PYTORCH) : [], setting);
  try {
    const contenders = [
      settled(
        'uvec',
        setting,
        () => prepared.launches.each(out),
        () => isOnGpu && checkAlike(prepared, isExact),
      ),
      ...(isOnGpu ? [settled(CUDA_C, setting, () => prepared.launches.cuda(out))] : []),
      ...(await others.doing(part)),
    ];
    yield {
      part,
      title,
      contenders,
      pace: { ...paceOn(setting.device), ...(part === 'mnist' && { rounds: 3 }) },
      target: { kind: 'time', bound, against: [CUDA_C] },
      furtherTargets: { pytorch: part === 'fused' ? { kind: 'speed', bound: 2.8, against: [PYTORCH] } : undefined },
    };
  } finally {
    others.close();
    for (const vector of [out, ...prepared.inputs]) vector.dispose();
  }
}

export const eachKernels: Benchmark = {
  id: 'each',
  needs: 'peers',
  async *rows(setting, peers) {
    const small = WORKLOADS[0].prepare({ ...setting, tiny: true });
    const out = small.newOutput();
    warmUpCalls(setting, () => small.launches.each(out));
    for (const workload of WORKLOADS) if (isSelected(workload.title, setting)) yield* race(setting, peers, workload);

    const uncached = { CUDA_CACHE_DISABLE: '1', CUPY_CACHE_IN_MEMORY: '1' };
    yield {
      part: 'first',
      title: 'from kernel() to the first result, with nothing cached and the GPU started',
      contenders: processes(
        setting,
        peers,
        ['../children/first-each.js', setting.device],
        ['elementwise'],
        Number,
        uncached,
      ),
      pace: NEW_PROCESS,
      target: { kind: 'median', bound: 60_000 },
      furtherTargets: { cupy: { kind: 'speed', bound: 1, against: [CUPY] } },
    };
  },
};
