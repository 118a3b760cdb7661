// The loops of each-loops.ts on a GPU, against CUDA C with the same number types, in either precision.
import assert from 'node:assert/strict';
import { kernel } from 'uvec';
import { type Benchmark, isSelected, type Row, type Setting } from '../benchmark.js';
import { argumentsFor, LOOPS } from './each-loops.js';
import { paceOn, settled } from './settled.js';

const CUDA_C = 'CUDA C';

/** The side of each loop's input, and how its title says that. */
const SIZES = {
  product: [2048, '2048²'],
  convolution: [8192, '8192²'],
  bodies: [65_536, '65,536 bodies'],
  means: [2 ** 20, '2²⁰ points'],
  gelu: [8192, '2²⁶ elements'],
} as const;

function* race(setting: Setting, part: keyof typeof SIZES, precision: 'float64' | 'float32'): Iterable<Row> {
  const [{ params, each, sizes, cuda, title: name }, [side, text]] = [LOOPS[part], SIZES[part]];
  const title = `${name}, ${text}, in ${precision}`;
  if (!isSelected(title, setting)) return;
  const { device } = setting;
  const sized = sizes(setting.tiny ? 8 : side);
  const [args, { threads }] = [argumentsFor(sized, device), sized];
  const source = `using real = ${precision === 'float64' ? 'double' : 'float'};
  extern "C" __global__ void loop(const float* __restrict__ x, const float* __restrict__ y, float* out, int n, int m) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= ${threads}) return;
    ${cuda}
  }`;
  // JavaScript rounds each product of doubles by itself.
  const compilerOptions = precision === 'float64' ? ['--fmad=false'] : [];
  const [ours, theirs] = [
    kernel({ name: 'loop', params, each, precision }),
    kernel({ name: 'loop', params, source, compilerOptions }),
  ].map((chosen) => (): void => chosen.launch(args, { device, threads }));
  const check = (): void => {
    const [found, expected] = [ours, theirs].map((launch) => {
      args.out.fill(0, { device });
      launch();
      return args.out.view(0, Math.min(args.out.length, 2 ** 20)).toTypedArray();
    });
    // In single precision the two fuse other products, so a few sums that cancel, or ties, may come out otherwise.
    const apart = found.filter((value, at) => !(Math.abs(value - expected[at]) <= 1e-3 * Math.abs(value))).length;
    assert(
      apart <= (precision === 'float64' ? 0 : found.length / 100),
      `${apart} elements differ from those of CUDA C`,
    );
  };
  const isOnGpu = device.startsWith('cuda');
  yield {
    part: `${part}-${precision}`,
    title,
    contenders: [
      settled('uvec', setting, ours, () => isOnGpu && check()),
      ...(isOnGpu ? [settled(CUDA_C, setting, theirs)] : []),
    ],
    pace: { ...paceOn(device), rounds: 7 },
    target: { kind: 'time', bound: 1.15, against: [CUDA_C] },
  };
  for (const vector of [args.x, args.y, args.out]) vector.dispose();
}

export const loopsOnGpu: Benchmark = {
  id: 'each-loops',
  needs: 'device',
  *rows(setting) {
    for (const part of Object.keys(SIZES))
      for (const precision of ['float64', 'float32'] as const)
        yield* race(setting, part as keyof typeof SIZES, precision);
  },
};
