// Many small cells, each a vector or an extent of one, and the operations that are timed on some of them.
import assert from 'node:assert/strict';
import { synchronize, UVec } from 'uvec';
import { expectCopies } from '../checks.js';
import { since } from '../trial.js';

export type PopulationKind = 'vectors' | 'extents';
export type Operation = 'create' | 'read' | 'write' | 'get' | 'fill' | 'transfer';

type Cell = UVec<'uint32'>;

const CELL = 4;
const device = 'emu:0';

export interface Population {
  /** Of the cells that are valid on the host. As many are on the device, if any are. */
  size: number;
  onHost(index: number): Cell;
  onDevice(index: number): Cell;
}

export function populate(kind: PopulationKind, count: number): Population {
  if (kind === 'vectors') {
    const vectors = Array.from({ length: count }, () => UVec.zeros('uint32', CELL));
    return { size: count, onHost: (i) => vectors[i], onDevice: () => assert.fail('all vectors are on the host') };
  }
  // Neighbours differ in where they are valid, so none can be joined.
  const vector = UVec.zeros('uint32', count * CELL);
  const cell = (i: number): Cell => vector.view(i * CELL, (i + 1) * CELL);
  for (let i = 1; i < count; i += 2) cell(i).fill(0, { device });
  synchronize(device);
  return { size: count / 2, onHost: (i) => cell(2 * i), onDevice: (i) => cell(2 * i + 1) };
}

/** What the host's cells hold, by index, if they have been written. */
const written = new Map<number, number>();

const first = (elements: ArrayLike<number>): number => elements[0];

function timeEach(cells: Cell[], operation: (cell: Cell) => number): { time: number; total: number } {
  let total = 0;
  const started = performance.now();
  for (const cell of cells) total += operation(cell);
  return { time: since(started) / cells.length, total };
}

function transfer(cells: Cell[], value: number): number {
  for (const cell of cells) cell.fill(value, { device });
  synchronize(device);
  const assertCopies = expectCopies(cells[0], { toHost: [cells.length, cells.length * cells[0].byteLength] });
  const { time, total } = timeEach(cells, (cell) => cell.read(first));
  assert.equal(total, value * cells.length);
  assertCopies();
  return time;
}

function createOne(): number {
  const vector = UVec.zeros('uint32', CELL);
  const { length } = vector;
  vector.dispose();
  return length;
}

/** Does the operation on each of the distinct `indices`, checks it, and gives the mean time. */
export function operate(population: Population, operation: Operation, indices: number[], value: number): number {
  if (operation === 'transfer') return transfer(indices.map(population.onDevice), value);
  const cells = indices.map(population.onHost);
  if (operation === 'create') {
    const { time, total } = timeEach(cells, createOne);
    assert.equal(total, CELL * cells.length);
    return time;
  }
  if (operation === 'read' || operation === 'get') {
    const { time, total } = timeEach(cells, operation === 'read' ? (cell) => cell.read(first) : (cell) => cell.get(0));
    assert.equal(
      total,
      indices.reduce((sum, i) => sum + (written.get(i) ?? 0), 0),
    );
    return time;
  }
  const store = (elements: Uint32Array): void => {
    elements[0] = value;
  };
  const { time } = timeEach(cells, (cell) => {
    if (operation === 'write') cell.write(store);
    else cell.fill(value, { device: 'cpu' });
    return 0;
  });
  for (const cell of cells) assert.equal(cell.get(0), value);
  for (const i of indices) written.set(i, value);
  return time;
}
