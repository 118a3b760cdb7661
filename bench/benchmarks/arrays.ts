// The works of array-works.ts: on a GPU with 2²⁶ elements, and on the CPU with 2²⁴. Each run makes its results and frees them.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { type Device, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { type Benchmark, isSelected, type Row, type Setting, type Target } from '../benchmark.js';
import { COMPILED, computePeers, hostPeers, NUMPY } from '../peers/compute.js';
import { type Peer, PYTORCH } from '../peers/peer.js';
import { type ArrayWork, EXPRESSIONS, FUSED_REDUCTIONS, GROUPINGS, Inputs, REDUCTIONS } from './array-works.js';
import { NEW_PROCESS, processes } from './new-process.js';
import { FLAT, paceOn, settled, warmUpCalls } from './settled.js';

type Run = ReturnType<ArrayWork['prepare']>;

const TINY_LENGTH = 2 ** 12;
const CORES = 16;

function free(results: { dispose(): void }[]): void {
  for (const result of results) result.dispose();
}

/** Another device must give about the same. */
function check(run: Run, other: Device): void {
  const [found, expected] = [run(), run({ device: other })];
  for (const [at, a] of found.entries()) {
    const differs = ops.lazy(
      { a, b: expected[at] },
      ({ a, b }) => !(Math.abs(Number(a) - Number(b)) <= 0.002 * (Math.abs(Number(b)) + 0.01)),
    );
    assert.equal(
      ops.scope(() => ops.sum(differs).get(0)),
      0n,
      `${other} gives another result`,
    );
  }
  free([...found, ...expected]);
}

interface Group {
  id: string;
  works: readonly ArrayWork[];
  /** None of them is to be faster in any row. */
  against: string[];
  meanTargets?: Record<string, number>;
  /** Each row is also to have this multiple of eager PyTorch's speed. */
  overEager?: number;
}

async function* race(
  setting: Setting,
  peers: Peer[],
  { id, works: all, against, overEager }: Group,
): AsyncIterable<Row> {
  const [{ device, tiny }, works] = [setting, all.filter(({ title }) => isSelected(title, setting))];
  const isOnCpu = id.endsWith('cpu');
  const length = tiny ? TINY_LENGTH : isOnCpu ? 2 ** 24 : 2 ** 26;
  const pytorch = peers.filter(({ name }) => name === PYTORCH);
  const others = isOnCpu ? hostPeers(setting) : computePeers(pytorch, setting, against.includes(COMPILED));
  const small = new Inputs(TINY_LENGTH, device);
  const [from, to] = [0, 1].map(() => UVec.zeros('float32', length, { device }));
  try {
    // V8 compiles their common code anew whenever it meets another operation, so all are met first.
    const runs = works.map(({ prepare }) => prepare(small));
    warmUpCalls(setting, () => free(runs.flatMap((run) => run())), Math.ceil(10_000 / runs.length));
    for (const { part, title, moves, prepare } of works) {
      const inputs = new Inputs(length, device);
      const run = prepare(inputs);
      const level: Target = { kind: 'speed', bound: 1, against };
      const target: Target = overEager ? { kind: 'speed', bound: overEager, against: [PYTORCH] } : level;
      const flat = moves && !isOnCpu ? [settled(FLAT, setting, () => to.copyFrom(from, { device }))] : [];
      yield {
        ...{ part, title: isOnCpu ? `${title}, on the CPU` : title, target },
        ...(overEager && { furtherTargets: { level } }),
        contenders: [
          settled(
            'uvec',
            setting,
            () => free(run()),
            () => check(run, isOnCpu ? 'emu:0' : 'cpu'),
          ),
          ...(await others.doing(`array-${part}`)),
          ...flat,
        ],
        pace: { ...paceOn(device), rounds: isOnCpu ? 3 : 7 },
        // A flat copy moves 8 bytes for each element.
        otherwise:
          moves && !isOnCpu
            ? { kind: 'time', bound: Number((moves / 8 / 0.9).toPrecision(3)), against: [FLAT] }
            : undefined,
        ...(isOnCpu && { unjudged: 'single rows of arrays on the CPU, whose target is their mean' }),
      };
      inputs.dispose();
    }
  } finally {
    others.close();
    free([small, from, to]);
  }
}

const onGpu = (group: Group): Benchmark => ({
  ...{ id: group.id, needs: 'peers', ...(group.meanTargets && { meanTargets: group.meanTargets }) },
  rows: (setting, peers) => race(setting, peers, group),
});

const ON_CPU: Group = {
  id: 'arrays-cpu',
  works: [...EXPRESSIONS, ...FUSED_REDUCTIONS, ...REDUCTIONS],
  against: [NUMPY, PYTORCH],
};

const firstMap: Benchmark = {
  id: 'first-map',
  needs: 'peers',
  *rows(setting) {
    for (const [part, which, bound] of [
      ['process', "a process's first", 120_000],
      ['next', 'a further', 40_000],
    ] as const) {
      const script = ['../children/first-map.js', setting.device, part];
      yield {
        part,
        title: `from ${which} expression to its first result, with nothing cached and the GPU started`,
        contenders: processes(setting, [], script, [], Number, { CUDA_CACHE_DISABLE: '1' }),
        pace: NEW_PROCESS,
        target: { kind: 'median', bound },
      };
    }
  },
};

export const ARRAYS: Benchmark[] = [
  onGpu({ id: 'map', works: EXPRESSIONS, against: [COMPILED], meanTargets: { [PYTORCH]: 3 } }),
  onGpu({ id: 'lazy', works: FUSED_REDUCTIONS, against: [COMPILED], overEager: 3 }),
  firstMap,
  onGpu({ id: 'reductions', works: REDUCTIONS, against: [PYTORCH] }),
  onGpu({ id: 'groups', works: GROUPINGS, against: [PYTORCH], meanTargets: { [PYTORCH]: 2 } }),
  {
    id: ON_CPU.id,
    needs: 'host',
    ...(availableParallelism() >= CORES && { meanTargets: { [`${NUMPY} or ${PYTORCH}`]: 2 } }),
    rows: (setting) => race({ ...setting, device: 'cpu' }, [], ON_CPU),
  },
];
