// Chooses a tile kernel for a product and a GPU, by an estimate of each one's time.

import { DIRECT_KEY } from '../../native/generated/kernels.js';
import { roundUp } from '../../types/counting.js';
import {
  bytesOf,
  type Description,
  type Family,
  isListed,
  LINE,
  sharedBytesOf,
  sumTypeOf,
  type Tiling,
} from './description.js';

export interface Gpu {
  /** 86 for a compute capability of 8.6. */
  readonly capability: number;
  readonly multiprocessors: number;
  /** The shared memory that a block may have. */
  readonly blockBytes: number;
}

export interface Problem extends Pick<Description, 'type' | 'ending'> {
  readonly m: number;
  readonly n: number;
  readonly k: number;
  /** The matrices in the batch. */
  readonly count: number;
  /** Whether an operand has to be loaded element by element, which takes many registers. */
  readonly isRagged: boolean;
  /** Whether the memory of `b` goes along n. */
  readonly isAlongN: boolean;
}

/** `share` is about how much of its instructions' peak rate a tiling reaches. */
type Row = readonly [
  m: number,
  n: number,
  threads: number,
  along: number,
  stages: number,
  blocksAtOnce: number,
  share: number,
];

const TILINGS: Record<Family | 'mma of doubles', readonly Row[]> = {
  fma: [
    [128, 128, 128, 16, 3, 2, 0.76],
    [128, 128, 256, 16, 3, 2, 0.7],
    [64, 128, 256, 16, 3, 2, 0.6],
    [64, 64, 128, 8, 3, 3, 0.6],
    [32, 64, 128, 8, 4, 3, 0.5],
    [16, 128, 128, 4, 4, 3, 0.45],
    [16, 32, 128, 8, 6, 4, 0.2],
  ],
  mma: [
    [128, 128, 256, 2, 3, 2, 0.55],
    [64, 128, 128, 2, 3, 3, 0.5],
    [64, 64, 128, 2, 4, 3, 0.4],
    [32, 128, 128, 1, 3, 3, 0.35],
    [32, 64, 128, 2, 6, 3, 0.25],
    [16, 128, 128, 1, 4, 3, 0.25],
    [16, 64, 128, 1, 6, 3, 0.15],
  ],
  'mma of doubles': [
    [128, 128, 256, 2, 4, 1, 0.8],
    [64, 64, 128, 2, 4, 3, 0.7],
    [32, 64, 128, 2, 4, 3, 0.5],
    [16, 128, 128, 1, 4, 3, 0.4],
    [16, 32, 128, 1, 6, 4, 0.2],
  ],
  wgmma: [
    [128, 256, 256, 2, 4, 1, 0.85],
    [128, 128, 256, 2, 3, 2, 0.72],
    [64, 128, 128, 1, 3, 3, 0.6],
    [64, 64, 128, 1, 4, 3, 0.45],
  ],
};

/** The cycles of a launch that adds up the parts of k, and the bytes that a multiprocessor loads in a cycle. */
const [JOINING, LOAD_RATE] = [12_000, 32];
/** A part of k has at least so many steps, and fewer elements than a signed word can count. */
const [LEAST_STEPS, LONGEST_PART] = [4, 2 ** 30];

function familiesFor({ type, ending }: Problem, { capability }: Gpu): (keyof typeof TILINGS)[] {
  const isPlain = ending.kind === 'store' ? type === 'float32' : ending.keyForm === DIRECT_KEY;
  if (capability < 80 || isPlain) return ['fma'];
  return type === 'float64' ? ['mma of doubles'] : capability === 90 ? ['wgmma', 'mma'] : ['mma'];
}

/** All that can do the product on that GPU. */
export function tilingsFor(problem: Problem, gpu: Gpu): (Tiling & { readonly share: number })[] {
  const { type, ending, isRagged } = problem;
  return familiesFor(problem, gpu).flatMap((name) =>
    TILINGS[name].flatMap(([m, n, threads, usual, most, wanted, share]) => {
      const family = name === 'mma of doubles' ? 'mma' : name;
      const sums = ((m * n) / threads) * (type === 'float64' ? 2 : 1);
      if (ending.kind === 'bound' && (n < ending.groupRows || n > threads)) return [];
      if (sums > (isRagged || gpu.capability < 80 || (family === 'fma' && sumTypeOf(type) !== 'float32') ? 64 : 128))
        return [];
      // A thread that loaded more bytes one by one would have code that takes long to compile.
      if (isRagged && bytesOf(type) === 1 && m + n > threads) return [];
      // A thread with many sums has most of them along the side that it loads in runs.
      const along = family === 'fma' && sums > 64 && problem.isAlongN ? usual / 2 : usual;
      const loaders = family === 'wgmma' && wanted === 1 ? 128 : 0;
      if (loaders > 0 && isListed(problem)) return [];
      // Without copies in the background, further stages would only leave room for fewer blocks.
      for (let stages = gpu.capability < 80 || isRagged ? 2 : most; stages >= 2; stages--) {
        const blocksAtOnce = isRagged || gpu.capability < 80 ? Math.min(wanted, 384 / threads) | 0 : wanted;
        const tiling = { family, m, n, threads, loaders, along, stages, blocksAtOnce } as const;
        if (sharedBytesOf({ ...tiling, type, ending }) <= gpu.blockBytes) return [{ ...tiling, share }];
      }
      return [];
    }),
  );
}

/** Cuts k into about so many parts, of whole steps. */
export function partLengthOf({ k, type }: Pick<Problem, 'k' | 'type'>, parts: number): number {
  const depth = LINE / bytesOf(type);
  return Math.min(roundUp(k / parts, depth), LONGEST_PART);
}

export const blocksOf = (
  problem: Pick<Problem, 'm' | 'n' | 'k' | 'count'>,
  { m, n }: Tiling,
  partLength: number,
): number => Math.ceil(problem.m / m) * Math.ceil(problem.n / n) * problem.count * Math.ceil(problem.k / partLength);

function cyclesOf(
  problem: Problem,
  gpu: Gpu,
  tiling: ReturnType<typeof tilingsFor>[number],
  partLength: number,
): number {
  const [{ m, n, family, stages, share }, depth] = [tiling, LINE / bytesOf(problem.type)];
  const parts = Math.ceil(problem.k / partLength);
  const [each, steps] = [
    Math.ceil(blocksOf(problem, tiling, partLength) / gpu.multiprocessors),
    Math.min(partLength, problem.k) / depth,
  ];
  // One warp for each scheduler cannot keep it busy.
  const busy = family === 'fma' && each * tiling.threads <= 128 ? 0.75 * share : share;
  const multiplying = (m * n * (family === 'fma' || problem.type === 'float64' ? depth / 128 : 1 / 32)) / busy;
  const loading = ((Math.min(m, problem.m) + Math.min(n, problem.n)) * LINE) / LOAD_RATE;
  // Few blocks cannot hide the latency of their loads.
  const latency = problem.isRagged ? (2000 * (m + n)) / tiling.threads : 1200 / (stages - 1);
  const step = Math.max(each * multiplying, each * loading, latency * Math.ceil(each / tiling.blocksAtOnce));
  const joining =
    parts > 1 ? JOINING + (8 * problem.m * problem.n * problem.count * parts) / (16 * gpu.multiprocessors) : 0;
  return Math.ceil(steps) * step + (each * m * n) / (tiling.blocksAtOnce > 1 ? 16 : 6) + joining;
}

export function chooseTiling(
  problem: Problem,
  gpu: Gpu,
  among = tilingsFor(problem, gpu),
): [Tiling, partLength: number] {
  const mostParts =
    problem.ending.kind === 'bound' ? 1 : Math.max(problem.k / (LEAST_STEPS * (LINE / bytesOf(problem.type))), 1);
  let best = { cycles: Infinity, tiling: among[0], partLength: 0 };
  for (const tiling of among) {
    for (let parts = 1; parts <= Math.min(mostParts, 8 * gpu.multiprocessors); parts = Math.ceil(1.5 * parts)) {
      const partLength = partLengthOf(problem, parts);
      const cycles = cyclesOf(problem, gpu, tiling, partLength);
      if (cycles < best.cycles) best = { cycles, tiling, partLength };
    }
  }
  const { share: _, ...tiling } = best.tiling;
  // A block that has its multiprocessor to itself has registers to spare for loaders.
  const isAlone =
    gpu.capability === 90 &&
    blocksOf(problem, tiling, best.partLength) <= gpu.multiprocessors &&
    tiling.blocksAtOnce > 1;
  return [
    isAlone && !problem.isRagged && !isListed(problem) ? { ...tiling, loaders: 128, blocksAtOnce: 1 } : tiling,
    best.partLength,
  ];
}
