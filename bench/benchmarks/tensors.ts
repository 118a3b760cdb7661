// Times copyTensor from the call to completion, in turns with its peers.
// Usage: npm run bench:tensors [-- [--cold] [--only TEXT] DEVICE...]
import { randomFillSync } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { copyTensor, type Device, devices, synchronize, UVec } from 'uvec';
import { type Program, startProgram } from '../peers/program.js';
import { medians, type Sample, timed } from '../turns.js';
import { type Layout, ON_CPU, ON_GPU } from './layouts.js';

const BYTES = { uint8: 1, float16: 2, float32: 4, float64: 8 };

function startTorch(): Program {
  const script = fileURLToPath(new URL('../../../bench/tensors/torch_peer.py', import.meta.url));
  return startProgram('python3', [script], 'torch for CUDA');
}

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

async function measure(layout: Layout, device: Device, torch?: Program): Promise<void> {
  const { name, dtype, shape, strides, targets } = layout;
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
  const contenders: Record<string, Sample> = {
    uvec: timed(device, () => copyTensor(source, target, { device })),
    'flat copy': timed(device, () => flat.copyFrom(right, { device })),
  };
  if (torch) {
    await torch.ask(JSON.stringify({ dtype, shape, strides, length }));
    contenders.PyTorch = () => torch.ask('').then(Number);
  } else {
    const [rows, columns, down, across] = [...shape, ...strides];
    contenders['plain loop'] = timed(device, () => plainMatrixLoop(from, to, rows, columns, down, across));
  }
  const times = await medians(Object.values(contenders), torch ? 2 : 1, torch ? 21 : 5);
  if (!result.equals(right)) throw new Error(`${name}: the copy is wrong`);
  for (const owner of owners) owner.dispose();

  const cells = Object.keys(contenders).map((who, i) => {
    const [ratio, least] = [times[i] / times[0], targets?.[who]];
    const verdict = least === undefined ? '' : `, target ${least} ${ratio >= least ? 'met' : 'MISSED'}`;
    const speed = `${who} ${((2 * count * size) / times[i] / 1e6).toFixed(1)}`;
    return i === 0 ? `${speed} in ${times[0].toFixed(3)} ms` : `${speed} (${ratio.toFixed(2)} x${verdict})`;
  });
  console.log(`${name.padEnd(32)} ${cells.join(' | ')}`);
}

/** Small copies, until V8 has compiled the calls as it has in any program that makes many. */
function warmUp(device: Device): void {
  const [a, b] = [0, 1].map(() => UVec.zeros('float32', 64, { device }));
  const [source, target] = [a.tensor([8, 8]).permute(1, 0), b.tensor([8, 8])];
  for (let round = 0; round < 10_000; round++) {
    copyTensor(source, target, { device });
    b.copyFrom(a, { device });
    synchronize(device);
  }
}

const { values, positionals } = parseArgs({
  options: { cold: { type: 'boolean' }, only: { type: 'string' } },
  allowPositionals: true,
});
const present = devices().map(({ id }) => id);
const chosen = positionals.length > 0 ? (positionals as Device[]) : present.slice(0, 2);
for (const device of chosen) {
  console.log(`${device}: GB/s read and written, medians`);
  const torch = device.startsWith('cuda') ? startTorch() : undefined;
  try {
    if (!values.cold) warmUp(device);
    for (const layout of torch ? ON_GPU : ON_CPU) {
      if (layout.name.includes(values.only ?? '')) await measure(layout, device, torch);
    }
  } finally {
    torch?.close();
  }
}
