// The kernels of kernels.cu, with their host implementations.
import { readFileSync } from 'node:fs';
import { batchedCopy, kernel, span } from 'uvec';

// This module runs from dist/, and the PTX is not copied there.
const ptx = readFileSync(new URL('../../stress/generated/kernels.ptx', import.meta.url), 'utf8');

export const gather = kernel({
  name: 'stress_gather',
  params: { data: { read: 'uint32' }, seen: { overwrite: 'uint32' }, length: 'uint32' },
  ptx,
  cpu: ({ data, seen }) => seen.set(data),
});

/** As `gather`, but both of its operands have to be copied to the device. */
export const gatherOver = kernel({
  name: 'stress_gather',
  params: { data: { read: 'uint32' }, seen: { write: 'uint32' }, length: 'uint32' },
  ptx,
  cpu: ({ data, seen }) => seen.set(data),
});

export const exchange = kernel({
  name: 'stress_exchange',
  params: { data: { write: 'uint32' }, seen: { overwrite: 'uint32' }, length: 'uint32', stamp: 'uint32' },
  ptx,
  cpu({ data, seen, stamp }) {
    seen.set(data);
    data.fill(stamp);
  },
});

export const exchangeEach = kernel({
  name: 'exchange',
  params: { data: { write: 'uint32' }, seen: { overwrite: 'uint32' }, length: 'uint32', stamp: 'uint32' },
  each(i, { data, seen, stamp }) {
    seen[i] = data[i];
    data[i] = stamp;
  },
});

// These two stand for another CUDA library: they reach their data by address, under the caller's lease.

export const gatherSpan = kernel({
  name: 'stress_gather_span',
  params: { data: span('uint32'), seen: { overwrite: 'uint32' } },
  ptx,
  cpu: ({ data, seen }, { memory }) => seen.set(memory(data)),
});

export const stampSpan = kernel({
  name: 'stress_stamp_span',
  params: { data: span('uint32'), stamp: 'uint32' },
  ptx,
  cpu({ data, stamp }, { memory }) {
    memory(data).fill(stamp);
  },
});

export const stampEach = batchedCopy({
  dtype: 'uint32',
  params: { data: { write: 'uint32' }, stamp: 'uint32' },
  cpu: {
    length: () => 1,
    read: ({ stamp }) => stamp,
    write({ data }, range, _, value) {
      data[range] = value;
    },
  },
});

export const KERNELS = [gather, gatherOver, exchange, exchangeEach, gatherSpan, stampSpan];
