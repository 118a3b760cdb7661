// The commands of a graph run side by side unless they touch the same bytes. The emulator runs the later ones first.
import { kernel, memoryStats, record, setMemoryLimit, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { expect, onTestFinished, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { add } from '../support/kernels.js';
import { randomSource } from '../support/random.js';
import { runs, seed } from '../support/sequences.js';
import { contents, counting, owned, range } from '../support/vectors.js';

const [LENGTH, PART] = [96, 16];

const mix = kernel({
  name: 'mix',
  params: { x: { read: 'int32' }, y: { write: 'int32' } },
  each(i, { x, y }) {
    y[i] = (3 * y[i] + x[i]) % 1009;
  },
});

const COMMANDS = [
  (x, y, device) => mix.launch({ x, y }, { threads: PART, device }),
  (x, y, device) => mix.launch({ x, y }, { threads: PART, device }),
  (x, y, device) => y.copyFrom(x, { device }),
  (_, y, device) => y.view(3, 9).fill(7, { device }),
  (x, y, device) => ops.sort(x, { out: y, descending: true, device }),
  (x, y, device) => ops.map({ x }, ({ x }) => (x * 5 + 1) % 1013, { out: y, device }),
  (_, y, device) => add.launch({ x: y, amount: 2, n: PART }, { threads: PART, device }),
];

/** Gives a function that makes the same random calls on any three vectors. */
function randomProgram(number: number, calls: number) {
  return (vectors, device) => {
    const random = randomSource(number);
    const below = (count: number) => Math.floor(random() * count);
    const partOf = (vector, begin = below(LENGTH - PART)) => vector.view(begin, begin + PART);
    for (const _ of range(0, calls)) {
      const [command, from] = [below(COMMANDS.length), below(3)];
      // Only a built-in may have a source that overlaps its target.
      const to = command < 2 ? (from + 1 + below(2)) % 3 : below(3);
      COMMANDS[command](partOf(vectors[from]), partOf(vectors[to]), device);
    }
  };
}

test.each(accelerators)('on %s a graph gives what its calls give one by one', { timeout: 60_000 * runs }, (device) => {
  for (const number of range(0, 25 * runs)) {
    const program = randomProgram(1000 * seed + number, number % 25 === 0 ? 900 : 2 + (number % 25));
    const [expected, vectors] = ['cpu', device].map((on) => range(0, 3).map(() => owned(counting(LENGTH, on))));
    const graph = owned(record(device, () => program(vectors, device)));
    for (const _ of range(0, 3)) {
      program(expected, 'cpu');
      graph.run();
    }
    expect(vectors.map(contents), `program ${number}`).toEqual(expected.map(contents));
  }
});

test.each(accelerators)('on %s branches do not share temporary memory', (device) => {
  const parts = range(0, 8).map((part) =>
    owned(
      UVec.from(
        new Int32Array(30_000).map((_, i) => part - i),
        { device },
      ),
    ),
  );
  const graph = owned(record(device, () => void parts.map((part) => ops.sort(part, { out: part }))));
  graph.run();
  expect(parts.map((part) => [part.get(0), part.get(20_000)])).toEqual(
    range(0, 8).map((at) => [at - 29_999, at - 9999]),
  );
});

test.each(accelerators)('on %s later runs see the host write, and a vector grow', (device) => {
  const [x, total] = [owned(counting(4, device)), owned(UVec.zeros('int64', 1, { device }))];
  const graph = owned(record(device, () => void ops.sum(x, { out: total })));
  const run = () => {
    graph.run();
    return total.get(0);
  };
  expect([run(), run(), run()]).toEqual([6n, 6n, 6n]);
  x.set(0, 10);
  expect([run(), run()]).toEqual([16n, 16n]);
  x.append([100]);
  expect([run(), run()]).toEqual([116n, 116n]);
});

test.each(accelerators)('on %s two vectors over the same memory keep the order of their calls', (device) => {
  const [memory, out] = range(0, 2).map(() => owned(UVec.zeros('int32', 4, { device })));
  const lease = memory.lease('write', { device });
  const [a, b] = range(0, 2).map(() => UVec.wrap(lease.span, { device }));
  const graph = record(device, () => {
    a.fill(7);
    out.copyFrom(b);
  });
  for (const _ of range(0, 3)) {
    a.fill(0);
    graph.run();
    expect(contents(out)).toEqual([7, 7, 7, 7]);
  }
  for (const each of [graph, a, b]) each.dispose();
  lease.release();
});

test.each([false, true])('a graph runs under a limit at which its calls do, with spill %s', (spill) => {
  const device = 'emu:2';
  const squares = range(0, 8).map(() => owned(counting(2 ** 18, device)).tensor([512, 512]));
  setMemoryLimit(device, memoryStats(device).usedBytes + 3 * 2 ** 20, { spill });
  onTestFinished(() => setMemoryLimit(device, Infinity));
  const flip = (out) => ops.map({ x: out.transpose() }, ({ x }) => x + 1, { out });
  owned(record(device, () => void squares.map(flip))).run();
  expect(squares.map(({ vector }) => vector.get(1))).toEqual(range(0, 8).map(() => 513));
});
