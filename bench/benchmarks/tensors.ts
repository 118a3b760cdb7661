// copyTensor against a plain loop on the CPU, and against PyTorch and a flat copy on a GPU.
import assert from 'node:assert/strict';
import { randomFillSync } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { copyTensor, UVec } from 'uvec';
import { type Benchmark, isSelected, type Row, type Setting, type Target } from '../benchmark.js';
import { PYTORCH } from '../peers/peer.js';
import { type Program, startProgram } from '../peers/program.js';
import { FLAT, PLAIN_LOOP, paceOn, remote, settled, warmUpCalls } from './settled.js';
import { type Layout, ON_CPU, ON_GPU, TINY } from './tensor-layouts.js';

const BYTES = { uint8: 1, float16: 2, float32: 4, float64: 8 };
const TORCH_SCRIPT = fileURLToPath(new URL('../../../bench/peers/python/torch_tensors.py', import.meta.url));

type Words = Uint8Array | Uint16Array | Uint32Array;

function plainLoop(source: Words, target: Words, shape: number[], strides: number[]): void {
  let next = 0;
  const walk = (axis: number, from: number): void => {
    const [size, stride, first] = [shape[axis], strides[axis], next];
    if (axis < shape.length - 1) {
      for (let i = 0; i < size; i++) walk(axis + 1, from + i * stride);
    } else {
      for (let i = 0; i < size; i++) target[first + i] = source[from + i * stride];
      next += size;
    }
  };
  walk(0, 0);
}

function plainMatrixLoop(
  source: Words,
  target: Words,
  rows: number,
  columns: number,
  down: number,
  across: number,
): void {
  for (let i = 0; i < rows; i++)
    for (let j = 0; j < columns; j++) target[i * columns + j] = source[i * down + j * across];
}

async function* race(setting: Setting, layout: Layout, torch?: Program): AsyncIterable<Row> {
  const { device } = setting;
  const { part, title, dtype, shape, strides, targets = {} } = layout;
  if (!isSelected(title, setting)) return;
  const size = BYTES[dtype];
  const count = shape.reduce((a, b) => a * b);
  const length = shape.reduce((sum, extent, axis) => sum + (extent - 1) * strides[axis], 1);
  const [input, expected] = [randomFillSync(new Uint8Array(length * size)), new Uint8Array(count * size)];
  const Word = size === 1 ? Uint8Array : size === 2 ? Uint16Array : Uint32Array;
  const [from, to] = [new Word(input.buffer), new Word(expected.buffer)];
  if (size === 8) plainLoop(from, to, [...shape, 2], [...strides.map((s) => 2 * s), 1]);
  else plainLoop(from, to, shape, strides);

  const owners = [input, expected].map((bytes) => UVec.from(bytes, { device }));
  owners.push(...[0, 1].map(() => UVec.zeros('uint8', count * size, { device })));
  const [data, right, result, flat] = owners;
  const source = data.reinterpret(dtype).tensor(shape, { strides });
  const target = result.reinterpret(dtype).tensor(shape);
  const check = (): void => assert(result.equals(right), 'the copy is wrong');
  const contenders = [
    settled('uvec', setting, () => copyTensor(source, target, { device }), check),
    settled(FLAT, setting, () => flat.copyFrom(right, { device })),
  ];
  if (torch) {
    await torch.ask(JSON.stringify({ dtype, shape, strides, length }));
    contenders.push(remote(PYTORCH, torch, ''));
  } else if (device === 'cpu') {
    const [rows, columns, down, across] = [...shape, ...strides];
    contenders.push(settled(PLAIN_LOOP, setting, () => plainMatrixLoop(from, to, rows, columns, down, across)));
  }
  const [first, second] = Object.entries(targets).map(
    ([peer, bound]): Target => ({ kind: 'speed', bound, against: [peer] }),
  );
  const terms = { target: first, furtherTargets: { flat: second }, bytes: 2 * count * size };
  yield { part, title, contenders, pace: paceOn(device), ...terms };
  for (const owner of owners) owner.dispose();
}

export const tensorsOnCpu: Benchmark = {
  id: 'tensors-cpu',
  needs: 'host',
  rows: (setting) => race({ ...setting, device: 'cpu' }, setting.tiny ? TINY : ON_CPU),
};

export const tensorsOnGpu: Benchmark = {
  id: 'tensors',
  needs: 'peers',
  async *rows(setting, peers) {
    const { device, tiny } = setting;
    const [a, b] = [0, 1].map(() => UVec.zeros('float32', 64, { device }));
    const [source, target] = [a.tensor([8, 8]).permute(1, 0), b.tensor([8, 8])];
    warmUpCalls(setting, () => {
      copyTensor(source, target, { device });
      b.copyFrom(a, { device });
    });
    const hasTorch = peers.some(({ name }) => name === PYTORCH);
    const torch = hasTorch ? startProgram('python3', [TORCH_SCRIPT], 'torch for CUDA') : undefined;
    try {
      for (const layout of tiny ? [TINY] : ON_GPU) yield* race(setting, layout, torch);
    } finally {
      torch?.close();
    }
  },
};
