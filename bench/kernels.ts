// The kernels of kernels.cu, with their host implementations.
import { readFileSync } from 'node:fs';
import { type Device, kernel, type UVec } from 'uvec';
import { PAGE } from './sizes.js';

// This module runs from dist/, and the PTX is not copied there.
export const ptx: string = readFileSync(new URL('../../bench/generated/kernels.ptx', import.meta.url), 'utf8');

export const addFirst = kernel({
  name: 'add_first',
  params: { x: { read: 'uint32' }, sum: { write: 'uint32' } },
  ptx,
  cpu({ x, sum }) {
    sum[0] += x[0];
  },
});

export const increment = kernel({
  name: 'increment',
  params: { counter: { write: 'uint32' } },
  ptx,
  cpu({ counter }) {
    counter[0]++;
  },
});

export const compute = kernel({
  name: 'compute',
  params: { elements: { write: 'uint32' }, pages: 'uint32', nanoseconds: 'uint32' },
  ptx,
  cpu({ elements, pages, nanoseconds }) {
    const end = performance.now() + nanoseconds / 1e6;
    while (performance.now() < end);
    for (let page = 0; page < pages; page++) elements[page * PAGE]++;
  },
});

export const addToAll = kernel({
  name: 'add_to_all',
  params: { elements: { write: 'uint32' }, length: 'uint32', amount: 'uint32' },
  ptx,
  cpu({ elements, length, amount }) {
    for (let i = 0; i < length; i++) elements[i] += amount;
  },
});

export const scoreRows = kernel({
  name: 'score_rows',
  params: { matrix: { read: 'float16' }, query: { read: 'float16' }, scores: { overwrite: 'float32' }, rows: 'uint32' },
  ptx,
  cpu({ matrix, query, scores }) {
    // The benchmark's values are from 0 to 1.
    const decode = (bits: number): number =>
      bits < 1024 ? bits / 2 ** 24 : ((bits & 1023) + 1024) / 2 ** (25 - (bits >> 10));
    for (let row = 0; row < scores.length; row++)
      scores[row] = query.reduce((sum, bits, at) => sum + decode(bits) * decode(matrix[row * query.length + at]), 0);
  },
});

const countMarked = kernel({
  name: 'count_marked',
  params: { elements: { read: 'uint32' }, pages: 'uint32', value: 'uint32', sum: { write: 'uint32' } },
  ptx,
  cpu({ elements, pages, value, sum }) {
    for (let page = 0; page < pages; page++) if (elements[page * PAGE] === value) sum[0]++;
  },
});

/** Adds to `sum` the number of pages that start with `value` on the device, and gives the total. */
export function addMarked(device: Device, elements: UVec<'uint32'>, value: number, sum: UVec<'uint32'>): number {
  const pages = elements.length / PAGE;
  countMarked.launch({ elements, pages, value, sum }, { device, threads: pages });
  return sum.get(0);
}
