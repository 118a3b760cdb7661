// `each` kernels on the CPU, against the same loops in Numba and in plain JavaScript.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { kernel } from 'uvec';
import { type Benchmark, type Contender, isSelected, type Row, type Setting } from '../benchmark.js';
import { isOnPath, type Program, startProgram } from '../peers/program.js';
import { local, since, warmUp } from '../trial.js';
import { argumentsFor, LOOPS, type Loop } from './each-loops.js';
import { PLAIN_LOOP, paceOn, settled } from './settled.js';

const NUMBA = 'Numba';
const SCRIPT = fileURLToPath(new URL('../../../bench/peers/python/numba_loops.py', import.meta.url));
const CORES = 16;

/** The side of each loop's input, and how its title says that. */
const SIZES: Record<keyof typeof LOOPS, [side: number, text: string]> = {
  saxpy: [4096, '2²⁴ elements'],
  silu: [2048, '2²² elements'],
  gelu: [2048, '2²² elements'],
  stencil: [4096, '4096²'],
  convolution: [2048, '2048²'],
  dots: [40_960, '40,960 rows'],
  product: [384, '384²'],
  mandelbrot: [1024, '1024² points'],
  bodies: [4096, '4,096 bodies'],
  means: [16_384, '16,384 points'],
  histogram: [2048, '2²² elements'],
};

/** The function in a loop of its own, so that V8 inlines it. */
function plainLoop(each: Loop['each']): (threads: number, args: object) => void {
  return new Function(
    `const each = ${each}; return (threads, args) => { for (let i = 0; i < threads; i++) each(i, args); }`,
  )();
}

/** Numba's threads poll for long after their work, so its process is stopped while the others run. */
async function inNumba(numba: Program | undefined, request: object, total: () => number): Promise<Contender[]> {
  const answer = await numba?.ask(JSON.stringify(request));
  numba?.pause();
  if (!numba || answer === 'absent') return [];
  const run = async (): Promise<number> => {
    const time = Number(await numba.ask(''));
    numba.pause();
    return time;
  };
  const close = (): void =>
    assert(Math.abs(Number(answer) - total()) <= 1e-6 * Math.abs(total()), 'Numba gives another result');
  return [local(NUMBA, () => ({ run, close }))];
}

async function* race(setting: Setting, numba: Program | undefined, part: keyof typeof LOOPS): AsyncIterable<Row> {
  const [{ params, each, sizes, title: name }, [side, text]] = [LOOPS[part], SIZES[part]];
  const title = `${name} on the CPU, ${text}`;
  if (!isSelected(title, setting)) return;
  const sized = sizes(setting.tiny ? 8 : side);
  const [args, compiled, shape] = [
    argumentsFor(sized, 'cpu'),
    kernel({ name: part, params, each }),
    { device: 'cpu', threads: sized.threads } as const,
  ];
  const arrays = { ...args, x: args.x.toTypedArray(), y: args.y.toTypedArray(), out: args.out.toTypedArray() };
  const [plain, launch] = [plainLoop(each), (): void => compiled.launch(args, shape)];
  launch();
  plain(sized.threads, arrays);
  const found = args.out.toTypedArray();
  assert(
    found.every((value, at) => Math.abs(value - arrays.out[at]) <= 1e-6 * Math.abs(value)),
    'the results differ',
  );
  const hasCores = availableParallelism() >= CORES;
  yield {
    part,
    title,
    contenders: [
      settled('uvec', setting, launch),
      ...(await inNumba(numba, { part, ...sized }, () => found.reduce((sum, value) => sum + Math.abs(value), 0))),
      settled(PLAIN_LOOP, { ...setting, tiny: true }, () => plain(sized.threads, arrays)),
    ],
    pace: paceOn('cpu'),
    target: { kind: 'speed', bound: 0.5, against: [NUMBA] },
    unjudged: hasCores ? undefined : `each on the CPU, which needs ${CORES} cores`,
  };
  for (const vector of [args.x, args.y, args.out]) vector.dispose();
}

function smallLaunch(setting: Setting): Row {
  const { params, each, sizes } = LOOPS.saxpy;
  const [args, compiled, shape] = [
    argumentsFor(sizes(10), 'cpu'),
    kernel({ name: 'small', params, each }),
    { device: 'cpu', threads: 100 } as const,
  ];
  const launches = setting.tiny ? 1 : 1000;
  const run = (): number => {
    const started = performance.now();
    for (let made = 0; made < launches; made++) compiled.launch(args, shape);
    return since(started) / launches;
  };
  return {
    part: 'small',
    title: 'a launch of 100 calls on the CPU',
    contenders: [{ name: 'uvec', open: (pace) => warmUp({ run }, pace) }],
    pace: { warmUps: 20, skipped: 0, kept: 3, rounds: 7 },
    target: { kind: 'median', bound: 3 },
  };
}

function fewCalls(setting: Setting): Row {
  const { params, each } = LOOPS.dots;
  const n = setting.tiny ? 8 : 2 ** 20;
  const [args, compiled] = [
    argumentsFor({ threads: 4, x: 4 * n, y: n, out: 4, n, m: n }, 'cpu'),
    kernel({ name: 'few', params, each }),
  ];
  const [plain, arrays] = [
    plainLoop(each),
    { n, x: args.x.toTypedArray(), y: args.y.toTypedArray(), out: args.out.toTypedArray() },
  ];
  return {
    part: 'few',
    title: 'a launch of 4 calls on the CPU, each a dot product of 2²⁰',
    contenders: [
      settled(
        'uvec',
        setting,
        () => compiled.launch(args, { device: 'cpu', threads: 4 }),
        () => setting.alone || assert.deepEqual(args.out.toTypedArray(), arrays.out),
      ),
      settled(PLAIN_LOOP, setting, () => plain(4, arrays)),
    ],
    pace: paceOn('cpu'),
  };
}

export const eachOnCpu: Benchmark = {
  id: 'each-cpu',
  needs: 'host',
  meanTargets: { [NUMBA]: 1.2, [PLAIN_LOOP]: availableParallelism() >= CORES ? 20 : 2.5 },
  async *rows(given) {
    const setting = { ...given, device: 'cpu' } as const;
    const numba = !setting.alone && isOnPath('python3') ? startProgram('python3', ['-B', SCRIPT], 'Python') : undefined;
    try {
      for (const part of Object.keys(LOOPS)) yield* race(setting, numba, part as keyof typeof LOOPS);
    } finally {
      numba?.close();
    }
    yield smallLaunch(setting);
    yield fewCalls(setting);
  },
};
