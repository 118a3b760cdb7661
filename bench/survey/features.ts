// How each work's cases are drawn. A feature joins with an entry here, one in works.ts, and a method for each peer.
import type { ScalarType } from 'uvec';
import { BATCH, TILE } from '../real-kernels.js';
import type { Input, Task } from './case.js';
import { COMMON_TYPES, type Draw, input, isFloat, sizeOf, zeros } from './draw.js';

export type Features = Record<string, (draw: Draw) => Task>;

/** The peers add up `float32` in `float32`, and NumPy does so in order. */
const SINGLE_SUMS = 2e-3;

function along(draw: Draw, x: Input = draw.tensor()): Task {
  return { inputs: { x }, args: { axis: draw.axis(x) } };
}

function adding(task: Task): Task {
  const { dtype } = task.inputs.x;
  return { ...task, tolerance: isFloat(dtype) ? (dtype === 'float64' ? 1e-9 : SINGLE_SUMS) : undefined };
}

const averaging = (task: Task): Task => ({
  ...task,
  tolerance: task.inputs.x.dtype === 'float64' ? 1e-9 : Math.max(toleranceOf(task.inputs.x), SINGLE_SUMS),
});

/** The peers round to 16 bits after each step. */
const toleranceOf = ({ dtype }: Input): number =>
  ({ float64: 1e-9, float16: 4e-3, bfloat16: 3e-2 })[dtype as 'float64'] ?? 1e-4;

const floatType = (draw: Draw): ScalarType =>
  draw.isPlain ? 'float32' : draw.pick(['float32', 'float32', 'float32', 'float64', 'float16', 'bfloat16']);

function rescaling(draw: Draw): Task {
  const x = draw.tensor(2, floatType(draw));
  // A long row's softmax would be subnormal in `float16`.
  const own = x.dtype === 'float16' && Math.max(...x.shape) > 4096 ? ({ ...x, dtype: 'float32' } as const) : x;
  return {
    inputs: { x: own },
    args: { axis: draw.below(x.shape.length) },
    tolerance: Math.max(toleranceOf(own), SINGLE_SUMS),
  };
}

/** Two inputs, of which the second may have a size of 1 along any axis. */
function broadcasting(draw: Draw): [Input, Input] {
  const x = draw.tensor(2, floatType(draw));
  const shape = draw.isPlain || draw.oneIn(2) ? x.shape : x.shape.map((size) => (draw.oneIn(2) ? 1 : size));
  return [x, draw.dense(x.dtype, shape)];
}

/** At times in order already, or all equal. */
function keys(draw: Draw, cost: number): Input {
  const x = draw.tensor(cost);
  if (draw.isPlain || !draw.oneIn(5)) return x;
  return { ...x, values: 'rising', scale: draw.oneIn(2) ? 0 : x.scale / 2 ** Math.ceil(Math.log2(x.length)) };
}

function sorting(draw: Draw): Task {
  const task = along(draw, keys(draw, 4));
  return { ...task, args: { ...task.args, descending: draw.oneIn(4) } };
}

/** Single elements, or rows. */
function rows(draw: Draw): Input {
  const size = draw.size();
  const width = draw.isPlain || draw.oneIn(2) ? 1 : draw.between(2, Math.min(4096, size / 8));
  return draw.dense(draw.dtype(), width === 1 ? [size] : [Math.floor(size / width), width]);
}

const mask = (length: number, share: number): Input => input('uint8', [length], { scale: 1, shift: share });
const share = (draw: Draw): number => draw.pick([2 ** -10, 0.125, 0.5, 0.5, 1 - 2 ** -7]);
const outOfRange = (draw: Draw): string | null => (draw.isRecorded || draw.oneIn(3) ? 'skip' : null);

export const OPERATIONS: Features = {
  convert(draw) {
    const x = draw.tensor();
    // Floats lie below 1, and libraries differ on values that do not fit. So those stay floats, and integers are small.
    const types: ScalarType[] = isFloat(x.dtype) ? ['float16', 'bfloat16', 'float32', 'float64'] : COMMON_TYPES;
    const to = draw.isPlain ? 'float16' : draw.pick(types.filter((type) => type !== x.dtype));
    return { inputs: { x: { ...x, scale: Math.min(x.scale, 128) } }, args: { to } };
  },
  sum: (draw) => adding(along(draw)),
  min: along,
  max: along,
  argMin: along,
  argMax: along,
  mean: (draw) => averaging(along(draw)),
  variance: (draw) => averaging(along(draw)),
  softmax: rescaling,
  normalize: rescaling,
  map(draw) {
    const [x, y] = broadcasting(draw);
    return {
      inputs: { x, y },
      args: { expression: draw.pick(['blend', 'distance', 'gate']) },
      tolerance: toleranceOf(x),
    };
  },
  lazy(draw) {
    const [x, y] = broadcasting(draw);
    return { inputs: { x, y }, args: { axis: draw.axis(x) }, tolerance: Math.max(toleranceOf(x), SINGLE_SUMS) };
  },
  unique(draw) {
    const x = draw.dense(draw.dtype(), [draw.size(4)]);
    return { inputs: { x: isFloat(x.dtype) ? x : { ...x, scale: draw.between(2, x.scale) } } };
  },
  searchSorted(draw) {
    const [dtype, length] = [
      draw.isPlain ? 'float32' : draw.pick(['float32', 'float64', 'int32', 'int64'] as const),
      draw.size(8),
    ];
    const x = input(dtype, [length], {
      values: 'rising',
      scale: isFloat(dtype) ? 2 ** -Math.ceil(Math.log2(length)) : 3,
    });
    return { inputs: { x, y: input(dtype, [draw.size(8)], isFloat(dtype) ? {} : { scale: 3 * length }) } };
  },
  matmul(draw) {
    const [dtype, size] = [floatType(draw), draw.size(4)];
    const k = draw.between(2, Math.min(size / 4, 4096));
    const n = Math.floor(size / k);
    const m = draw.between(1, Math.min(n, size / n, (64 * draw.largest) / size) + 1);
    const [x, y] = draw.shuffled([m, n]).map((length, side) => {
      const shape = side ? [k, length] : [length, k];
      return draw.oneIn(2) ? draw.strided(dtype, shape) : draw.dense(dtype, shape);
    });
    return { inputs: { x, y }, tolerance: Math.max(toleranceOf(x), SINGLE_SUMS) };
  },
  nearest(draw) {
    const [dtype, size] = [floatType(draw), draw.size(4)];
    const width = draw.between(2, Math.min(size / 16, 1536));
    const rows = Math.floor(size / width);
    const queries = draw.between(1, Math.min(draw.largest / rows / 4, (64 * draw.largest) / size, 10_000));
    const [x, y] = [queries, rows].map((count) => input(dtype, [count, width]));
    return {
      inputs: { x, y },
      args: { k: draw.between(1, Math.min(rows / 2, 100)) },
      tolerance: Math.max(toleranceOf(x), SINGLE_SUMS),
    };
  },
  topK(draw) {
    const x = keys(draw, 1);
    const axis = draw.axis(x);
    const k = draw.between(1, Math.min(5000, (axis === null ? sizeOf(x.shape) : x.shape[axis]) / 2));
    return { inputs: { x }, args: { axis, k, smallest: draw.oneIn(4) } };
  },
  scan(draw) {
    const x = draw.tensor();
    const drawn = draw.axis(x);
    // On a GPU, PyTorch walks down any axis but the last with one thread, and needs seconds for a longer one.
    const axis = drawn !== null && x.shape[drawn] > 2 ** 17 ? x.shape.length - 1 : drawn;
    // Running sums would overflow 16-bit floats, or outgrow their precision.
    const to = x.dtype.endsWith('float16') ? 'float32' : null;
    return adding({ inputs: { x }, args: { axis, to } });
  },
  sort: sorting,
  argSort: sorting,
  gather(draw) {
    const x = rows(draw);
    const count = draw.oneIn(3) ? draw.between(1, x.shape[0]) : x.shape[0];
    const indices = input(draw.isPlain || draw.oneIn(2) ? 'int32' : 'int64', [count], { scale: x.shape[0] });
    return { inputs: { x, indices }, args: { count, outOfRange: outOfRange(draw) } };
  },
  scatter(draw) {
    const x = rows(draw);
    // A graph of several calls would add several times.
    if (draw.oneIn(2) && !draw.isRecorded) {
      const [own, groups] = [{ ...x, dtype: 'float32', scale: 1 } as const, draw.between(2, x.shape[0])];
      const inputs = {
        x: own,
        indices: input('int64', [x.shape[0]], { scale: groups }),
        out: zeros('float32', x.shape.with(0, groups)),
      };
      return { inputs, args: { outOfRange: outOfRange(draw), reduce: 'add' }, tolerance: SINGLE_SUMS };
    }
    // No index is repeated, since the peers do not say which value then wins.
    const indices = input('int64', [x.shape[0]], { values: 'distinct', scale: x.shape[0] });
    return {
      inputs: { x, indices, out: zeros(x.dtype, x.shape) },
      args: { outOfRange: outOfRange(draw), reduce: null },
    };
  },
  select(draw) {
    const [x, kept] = [rows(draw), share(draw)];
    return { inputs: { x, mask: mask(x.shape[0], kept) }, args: { kept } };
  },
  nonzero(draw) {
    const kept = share(draw);
    return { inputs: { mask: mask(draw.size(), kept) }, args: { kept } };
  },
};

function copying(x: Input): Task {
  return { inputs: { x, out: zeros(x.dtype, x.shape) } };
}

const flat = (draw: Draw): Input => draw.dense(draw.dtype(), [draw.size()]);
const strided = (draw: Draw): Input => draw.strided(draw.dtype(), draw.shape(draw.size(2), 2 + draw.below(4)));

export const COPIES: Features = {
  fill: (draw) => ({ inputs: { out: { ...flat(draw), scale: 0 } }, args: { value: 1 + draw.below(100) } }),
  copy: (draw) => copying(flat(draw)),
  copyTensor: (draw) => copying(strided(draw)),
  contiguous: (draw) => ({ inputs: { x: strided(draw) } }),
  equals: (draw) => ({ inputs: { x: flat(draw) }, args: { lastDiffers: draw.oneIn(2) } }),
  copyRanges(draw) {
    const [dtype, size] = [draw.pick<ScalarType>(['uint8', 'float32', 'int64']), draw.size(2)];
    const longest = draw.between(4, size / 16);
    const count = [Math.floor(size / longest)];
    const descriptors = {
      sourceBegins: input('uint32', count, { scale: size - longest }),
      targetBegins: input('uint32', count, { values: 'rising', scale: longest }),
      lengths: input('uint32', count, { scale: longest }),
    };
    return { inputs: { ...copying(input(dtype, [size])).inputs, ...descriptors }, args: { longest } };
  },
};

const floats = (length: number): Input => input('float32', [length]);

/** A kernel's inputs are flat. The peers compute in single precision, and uvec in the one that is drawn. */
function launch(draw: Draw, inputs: Task['inputs'], results: number, args: Task['args'] = {}): Task {
  const precision = !draw.isPlain && draw.oneIn(2) ? 'float32' : null;
  return { inputs: { ...inputs, out: zeros('float32', [results]) }, args: { ...args, precision }, tolerance: 1e-4 };
}

function matrix(draw: Draw, cost: number): { x: Input; height: number; width: number } {
  const size = draw.size(cost);
  const width = draw.between(8, Math.min(4096, size / 8));
  const height = Math.floor(size / width);
  return { x: floats(height * width), height, width };
}

export const KERNELS: Features = {
  axpy(draw) {
    const size = draw.size();
    return launch(draw, { x: draw.dense('float32', [size]), y: floats(size) }, size);
  },
  axpy16(draw) {
    const x = input('float16', [draw.size(8)]);
    return { ...launch(draw, {}, 0), inputs: { x, y: x, out: zeros('float16', x.shape) }, tolerance: 2e-3 };
  },
  gelu(draw) {
    const size = draw.size(8);
    return launch(draw, { x: floats(size) }, size);
  },
  bias(draw) {
    const { x, width } = matrix(draw, 1);
    return launch(draw, { x, y: floats(width) }, x.length, { width });
  },
  gray(draw) {
    const pixels = Math.floor(draw.size() / 3);
    return launch(draw, { x: input('uint8', [3 * pixels]) }, pixels);
  },
  convolve(draw) {
    const { x, height, width } = matrix(draw, 4);
    return launch(draw, { x, y: floats(9) }, (height - 2) * (width - 2), { width });
  },
  rowDots(draw) {
    const { x, height, width } = matrix(draw, 1);
    return launch(draw, { x, y: floats(width) }, height, { width });
  },
  rowSoftmax(draw) {
    const { x, width } = matrix(draw, 8);
    return launch(draw, { x }, x.length, { width });
  },
  product(draw) {
    const width = Math.round(Math.sqrt(draw.size(24)));
    return launch(draw, { x: floats(width ** 2), y: floats(width ** 2) }, width ** 2, { width });
  },
  histogram(draw) {
    const bins = draw.pick([16, 256, 4096, 65_536]);
    return {
      inputs: { x: input('int32', [draw.size(2)], { scale: bins }), out: zeros('int32', [bins]) },
      args: { bins },
    };
  },
};

function grouping(draw: Draw, cost: number): { keys: Input; groups: number } {
  const size = draw.size(cost);
  const groups = draw.between(4, size / 4);
  return { keys: input('int32', [size], { scale: groups }), groups };
}

/** The kernels of real-kernels.ts. */
export const JOBS: Features = {
  countKeys(draw) {
    const { keys, groups } = grouping(draw, 1);
    return { inputs: { keys, out: zeros('int32', [groups]) }, args: { groups } };
  },
  sumGroups(draw) {
    const { keys, groups } = grouping(draw, 1);
    return {
      inputs: { keys, x: floats(keys.length), out: zeros('float32', [groups]) },
      args: { groups },
      tolerance: SINGLE_SUMS,
    };
  },
  softmaxRows(draw) {
    const { x, width } = matrix(draw, 2);
    return { inputs: { x, out: zeros('float32', x.shape) }, args: { n: width }, tolerance: 1e-4 };
  },
  dotRows(draw) {
    const { x, height, width } = matrix(draw, 1);
    return { inputs: { x, y: floats(width), out: zeros('float32', [height]) }, args: { n: width }, tolerance: 1e-4 };
  },
  multiplySparse(draw) {
    const [size, width] = [draw.size(2), draw.pick([4, 16, 256])];
    const side = Math.ceil(size / width);
    const rows = input('int32', [size], { values: 'rising', scale: 1 / width });
    const given = { rows, columns: input('int32', [size], { scale: side }), values: floats(size), x: floats(side) };
    return { inputs: { ...given, out: zeros('float32', [side]) }, tolerance: 1e-4 };
  },
  attractInTiles(draw) {
    const bodies = TILE * Math.ceil(Math.sqrt(8 * draw.size()) / TILE);
    return { inputs: { x: floats(4 * bodies), out: zeros('float32', [3 * bodies]) }, tolerance: SINGLE_SUMS };
  },
  transform(draw) {
    const x = input('uint64', [2 ** Math.round(Math.log2(draw.size(16)))]);
    return { inputs: { x, roots: x, out: zeros('uint64', x.shape) } };
  },
  invertBatches(draw) {
    const x = input('uint64', [BATCH * Math.floor(draw.size(16) / BATCH)], { shift: 1 });
    return { inputs: { x, out: zeros('uint64', x.shape) } };
  },
  priceOption: (draw) => ({ inputs: { out: zeros('float64', [1]) }, args: { paths: draw.size(8) }, tolerance: 1e-4 }),
};

export const GRAPHS: Features = {
  branches(draw) {
    const [branches, depth] = [draw.between(2, 32), draw.between(2, 10)];
    const x = input('uint32', [branches * draw.between(32, Math.min(8192, draw.largest / 16))]);
    return { ...copying(x), args: { branches, depth, steps: draw.between(1, Math.min(5000, draw.largest / 100)) } };
  },
};

/** One input, which is cut into `count` equal parts of 16 elements or more. */
function parts(draw: Draw, dtype: ScalarType, size: number, most: number): { x: Input; count: number } {
  const count = draw.oneIn(3) ? 1 : draw.between(1, Math.min(most, size / 16));
  return { x: input(dtype, [size - (size % count)]), count };
}

function file(draw: Draw, format: string, cost: number, more: Task['args'] = {}): Task {
  const compress = format === 'npz' && draw.oneIn(3);
  const { x, count } = parts(
    draw,
    draw.pick(COMMON_TYPES),
    draw.size(compress ? 32 : cost),
    { npy: 1, npz: 500 }[format] ?? 2000,
  );
  return { inputs: { x }, args: { count, compress, ...more } };
}

const source = (draw: Draw): Task['args'] => ({ source: draw.pick(['file', 'file', 'bytes', 'stream']) });

export const DATA: Features = {
  loadNpy: (draw) => file(draw, 'npy', 1, source(draw)),
  loadNpz: (draw) => file(draw, 'npz', 2, source(draw)),
  loadSafetensors: (draw) => file(draw, 'safetensors', 1, source(draw)),
  saveNpy: (draw) => file(draw, 'npy', 4),
  saveNpz: (draw) => file(draw, 'npz', 4),
  saveSafetensors: (draw) => file(draw, 'safetensors', 4),
  fromArrow(draw) {
    const kind = draw.pick(['flat', 'flat', 'bool', 'fixed', 'list']);
    const width = kind === 'fixed' || kind === 'list' ? draw.pick([2, 3, 16, 128]) : 1;
    const dtype = draw.pick<ScalarType>(['float32', 'float64', 'int32', 'uint8']);
    const { x, count } = parts(draw, dtype, Math.max(16, Math.floor(draw.size(2) / width)), 5000);
    const length = x.length * width;
    return {
      inputs: { x: kind === 'bool' ? mask(length, 0.5) : input(dtype, [length]) },
      args: { kind, width, count },
    };
  },
  fromTypedArray: (draw) => ({
    inputs: { x: input(draw.pick(['float32', 'float64', 'uint8', 'int64']), [draw.size()]) },
  }),
  fromNumbers(draw) {
    const to = draw.pick(COMMON_TYPES);
    const x = isFloat(to) ? floats(draw.size(32)) : input('uint8', [draw.size(32)]);
    return { inputs: { x }, args: { to } };
  },
  fromRecords(draw) {
    const width = draw.between(2, 8);
    return { inputs: { x: floats(width * Math.ceil(draw.size(64) / width)) }, args: { width } };
  },
};

function poolTask(draw: Draw): Task {
  const { x, count } = parts(draw, 'float32', draw.size(), 100);
  return { inputs: { x }, args: { count } };
}

export const POOL_TASKS: Features = {
  poolLengths: poolTask,
  poolLasts: poolTask,
  poolSums: poolTask,
  poolClones: poolTask,
};
