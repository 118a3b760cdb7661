// The kernels of real-kernels.ts on a GPU, against PyTorch, CuPy, and the same algorithms in CUDA C.
import assert from 'node:assert/strict';
import { type Device, kernel, UVec } from 'uvec';
import { type Benchmark, isSelected, type Row, type Setting, type Target } from '../benchmark.js';
import { computePeers } from '../peers/compute.js';
import { CUPY, PYTORCH } from '../peers/peer.js';
import * as jobs from '../real-kernels.js';
import { inCudaC } from './each-jobs-cuda.js';
import { randomFloats } from './each-workloads.js';
import { randomIntegers } from './ops.js';
import { FLAT, paceOn, settled } from './settled.js';

const CUDA_C = 'CUDA C';

interface Prepared<Out extends UVec = UVec> {
  /** They are disposed after the row. */
  vectors: UVec[];
  out: Out;
  run(device: Device): void;
  inCudaC?(): void;
  /** By how much of the largest element results may differ. */
  tolerance?: number;
  /** Instead of comparing with CUDA C or the CPU. */
  check?(): void;
}

interface Job {
  /** python/kernel_jobs.py knows it by this name. */
  part: string;
  title: string;
  target: Target;
  /** The bytes that it moves for each of 2²⁶ elements, if 90 % of a flat copy's bandwidth meets its target too. */
  moves?: number;
  /** `shrink` divides the sizes. */
  prepare(device: Device, shrink: number): Prepared;
}

const LENGTH = 2 ** 26;
const NONE_BEHIND: Target = { kind: 'speed', bound: 1, against: [PYTORCH, CUPY] };
const BESIDE_CUDA_C: Target = { kind: 'time', bound: 1.3, against: [CUDA_C] };
const inWords = (count: number): string => count.toLocaleString('en');

const histogram = (bins: number): Job => ({
  part: `histogram-${bins}`,
  title: `a histogram of 2²⁶ keys in ${inWords(bins)} bins, with +=`,
  target: NONE_BEHIND,
  prepare(device, shrink) {
    const [keys, out] = [randomIntegers(LENGTH / shrink, bins, device), UVec.zeros('int32', bins, { device })];
    const run = (on: Device): void => {
      out.fill(0, { device: on });
      jobs.countKeys.launch({ keys, out }, { device: on, threads: keys.length });
    };
    return { vectors: [keys], out, run };
  },
});

const groupSums = (groups: number): Job => ({
  part: `sums-${groups}`,
  title: `sums of 2²⁶ float32 in ${inWords(groups)} groups, with +=`,
  target: NONE_BEHIND,
  prepare(device, shrink) {
    const [keys, x] = [randomIntegers(LENGTH / shrink, groups, device), randomFloats(LENGTH / shrink, device)];
    const out = UVec.zeros('float32', Math.min(groups, x.length), { device });
    const run = (on: Device): void => {
      out.fill(0, { device: on });
      jobs.sumGroups.launch({ keys, x, out }, { device: on, threads: keys.length });
    };
    return { vectors: [keys, x], out, run, tolerance: 1e-2 };
  },
});

const onRows = (kind: 'softmax' | 'dots', n: number): Job => ({
  part: `${kind}-${n}`,
  title: `${kind === 'dots' ? 'dot products' : 'softmax'} of 2²⁶ float32 in rows of ${inWords(n)}, with nested loops`,
  target: { kind: 'speed', bound: 1, against: [PYTORCH] },
  moves: kind === 'dots' ? 4 : 8,
  prepare(device, shrink) {
    const threads = Math.floor(LENGTH / shrink / n);
    const [x, y] = [randomFloats(threads * n, device), randomFloats(n, device, 2)];
    const out = UVec.zeros('float32', kind === 'dots' ? threads : x.length, { device });
    const run = (on: Device): void =>
      kind === 'dots'
        ? jobs.dotRows.launch({ n, x, y, out }, { device: on, threads })
        : jobs.softmaxRows.launch({ n, x, out }, { device: on, threads });
    return { vectors: [x, y], out, run, tolerance: 1e-5 };
  },
});

const numberRows = kernel({
  name: 'number_rows',
  params: { rows: { overwrite: 'int32' }, last: 'int32' },
  each(e, { rows, last }) {
    rows[e] = Math.min(e >> 4, last);
  },
});

const sparseProduct = (hasLongRow: boolean): Job => ({
  part: `sparse-${hasLongRow ? 'long' : 'even'}`,
  title: `a sparse product with 2²⁰ rows of 16${hasLongRow ? ', and one of 2²⁰' : ''}, with +=`,
  target: { kind: 'time', bound: 1.5, against: [CUPY] },
  prepare(device, shrink) {
    const side = 2 ** 20 / shrink;
    const threads = (hasLongRow ? 17 : 16) * side;
    const rows = UVec.uninitialized('int32', threads, { device });
    numberRows.launch({ rows, last: side }, { device, threads });
    const given = {
      rows,
      columns: randomIntegers(threads, side, device),
      values: randomFloats(threads, device),
      x: randomFloats(side, device, 2),
    };
    const out = UVec.zeros('float32', side + Number(hasLongRow), { device });
    const run = (on: Device): void => {
      out.fill(0, { device: on });
      jobs.multiplySparse.launch({ ...given, out }, { device: on, threads });
    };
    return { vectors: Object.values(given), out, run, tolerance: 1e-3 };
  },
});

const bodies: Job = {
  part: 'bodies',
  title: 'N-body of 65,536 in tiles, in float32',
  target: BESIDE_CUDA_C,
  prepare(device, shrink) {
    const count = Math.max(2 ** 16 / shrink, jobs.TILE);
    const args = { x: randomFloats(4 * count, device), out: UVec.zeros('float32', 3 * count, { device }) };
    return {
      ...{ vectors: [args.x], out: args.out, tolerance: 1e-4 },
      run: () => jobs.attractInTiles.launch(args, { device, threads: count / jobs.TILE }),
      inCudaC: () => inCudaC.attract.launch({ ...args, n: count }, { device, threads: count, block: jobs.TILE }),
    };
  },
};

const takePowers = kernel({
  name: 'take_powers',
  params: { out: { overwrite: 'uint64' }, isTable: 'uint8' },
  uses: () => [jobs.power, jobs.P],
  each(i, { out, isTable }) {
    // The table has the roots of unity for the stage of each `half`, from that index on. 7 generates the field.
    const half = 1 << (31 - Math.clz32(i));
    const exponent = isTable ? ((jobs.P - 1n) / BigInt(2 * half)) * BigInt(i - half) : BigInt(i) * 0x9e3779b9n;
    out[i] = jobs.power(7n, BigInt.asUintN(64, exponent));
  },
});

function powers(length: number, isTable: boolean, device: Device): UVec<'uint64'> {
  const out = UVec.uninitialized('uint64', length, { device });
  takePowers.launch({ out, isTable: Number(isTable) }, { device, threads: length });
  return out;
}

const transform: Job = {
  part: 'transform',
  title: 'a Goldilocks transform of 2²², with bigints',
  target: BESIDE_CUDA_C,
  prepare(device, shrink) {
    const length = 2 ** 22 / shrink;
    const [x, roots, out] = [
      powers(length, false, device),
      powers(length, true, device),
      powers(length, false, device),
    ];
    const inStages = (stage: typeof jobs.transformStage) => (): void => {
      out.copyFrom(x, { device });
      for (let half = 1; half < length; half *= 2) stage.launch({ out, roots, half }, { device, threads: length / 2 });
    };
    return { vectors: [x, roots], out, run: inStages(jobs.transformStage), inCudaC: inStages(inCudaC.stage) };
  },
};

const inverse: Job = {
  part: 'inverse',
  title: 'a Goldilocks batch inverse of 2²⁴, with bigints',
  target: BESIDE_CUDA_C,
  prepare(device, shrink) {
    const [x, out] = [powers(2 ** 24 / shrink, false, device), UVec.zeros('uint64', 2 ** 24 / shrink, { device })];
    const calls = x.length / jobs.BATCH;
    const by = (invert: typeof jobs.invertBatches) => (): void =>
      invert.launch({ x, out, calls }, { device, threads: calls });
    return { vectors: [x], out, run: by(jobs.invertBatches), inCudaC: by(inCudaC.invert) };
  },
};

const option = (precision: 'float64' | 'float32'): Job => ({
  part: `option-${precision}`,
  title: `pricing an option on 2²⁶ paths, with normal and +=, in ${precision}`,
  target: { kind: 'speed', bound: 2, against: [CUPY] },
  prepare(device, shrink) {
    const [price, out, threads] = [jobs.priceOption(precision), UVec.zeros('float64', 1, { device }), LENGTH / shrink];
    const run = (): void => {
      out.fill(0, { device });
      price.launch({ ...jobs.OPTION, out }, { device, threads });
    };
    // The payoff's standard deviation is 15.5.
    const check = (): void =>
      assert(Math.abs(out.get(0) / threads - 10.986) < 80 / Math.sqrt(threads), 'the price is wrong');
    return { vectors: [], out, run, check };
  },
});

function compare({ out, run, inCudaC: other, tolerance }: Prepared, device: Device): void {
  const [found, expected] = [() => run(device), other ?? (() => run('cpu'))].map((make) => {
    make();
    return out.view(Math.max(out.length - 2 ** 20, 0)).toTypedArray() as Float32Array;
  });
  const allowed = tolerance ? tolerance * expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0) : 0;
  const wrong = found.findIndex(
    (value, at) => value !== expected[at] && !(Math.abs(Number(value - expected[at])) <= allowed),
  );
  assert.equal(
    wrong,
    -1,
    `an element is ${found[wrong]}, and ${expected[wrong]} ${other ? 'in CUDA C' : 'on the CPU'}`,
  );
}

function benchmarkOf(id: string, all: readonly Job[]): Benchmark {
  return {
    id,
    needs: 'peers',
    async *rows(setting: Setting, peers): AsyncIterable<Row> {
      const [{ device }, shrink, others] = [setting, setting.tiny ? 2 ** 12 : 1, computePeers(peers, setting)];
      const isOnGpu = device.startsWith('cuda');
      const [from, to] = [0, 1].map(() => UVec.zeros('float32', LENGTH / shrink, { device }));
      try {
        for (const { part, title, target, moves, prepare } of all.filter((job) => isSelected(job.title, setting))) {
          const job = prepare(device, shrink);
          const check = job.check ?? ((): void => void (isOnGpu && compare(job, device)));
          yield {
            ...{ part, title, target },
            contenders: [
              settled('uvec', setting, () => job.run(device), check),
              ...(job.inCudaC && isOnGpu ? [settled(CUDA_C, setting, job.inCudaC)] : await others.doing(part)),
              ...(moves ? [settled(FLAT, setting, () => to.copyFrom(from, { device }))] : []),
            ],
            pace: { ...paceOn(device), rounds: 9 },
            // A flat copy moves 8 bytes for each element.
            otherwise: moves
              ? { kind: 'time', bound: Number((moves / 8 / 0.9).toPrecision(3)), against: [FLAT] }
              : undefined,
          };
          for (const vector of [job.out, ...job.vectors]) vector.dispose();
        }
      } finally {
        others.close();
        for (const vector of [from, to]) vector.dispose();
      }
    },
  };
}

export const sharedUpdates: Benchmark = {
  ...benchmarkOf('each-updates', [...[16, 256, 65_536].map(histogram), ...[8, 1e4, 1e7].map(groupSums)]),
  meanTargets: { [`${PYTORCH} or ${CUPY}`]: 2 },
};

export const realJobs: Benchmark = benchmarkOf('each-jobs', [
  ...(['softmax', 'dots'] as const).flatMap((kind) => [32, 384, 4096].map((n) => onRows(kind, n))),
  ...[false, true].map(sparseProduct),
  ...[bodies, transform, inverse, option('float64'), option('float32')],
]);
