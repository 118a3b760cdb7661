// The suite's kernels. Each runs on every device.
import { DevicePtr, DeviceSpan, kernel, pointer, span } from 'uvec';

export const saxpy = kernel({
  name: 'saxpy',
  params: { a: 'float32', x: { read: 'float32' }, y: { write: 'float32' }, n: 'int32' },
  source: `extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
  }`,
  cpu({ a, x, y, n }) {
    for (let i = 0; i < n; i++) y[i] += a * x[i];
  },
});

export const add = kernel({
  name: 'add',
  params: { x: { write: 'int32' }, amount: 'int32', n: 'int32' },
  source: `extern "C" __global__ void add(int* x, int amount, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += amount;
  }`,
  cpu({ x, amount, n }) {
    for (let i = 0; i < n; i++) x[i] += amount;
  },
});

export const copy = kernel({
  name: 'copy',
  params: { x: { read: 'int32' }, y: { overwrite: 'int32' }, n: 'int32' },
  source: `extern "C" __global__ void copy(const int* x, int* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i];
  }`,
  cpu({ x, y }) {
    y.set(x);
  },
});

export const poke = kernel({
  name: 'poke',
  params: { at: pointer('float32'), value: 'float32' },
  source: `extern "C" __global__ void poke(float* at, float value) { *at = value; }`,
  cpu({ at, value }, { memory }) {
    memory(DeviceSpan.from(at, 1, { writable: true }))[0] = value;
  },
});

/** Numbers a span's elements from 0. It takes no lease, like the kernels of other libraries. */
export const number = kernel({
  name: 'number',
  params: { out: span('int32') },
  source: `struct Ints { int* data; unsigned long long length; };
  extern "C" __global__ void number(Ints out) {
    unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < out.length) out.data[i] = (int)i;
  }`,
  cpu({ out }, { memory }) {
    const xs = memory(out);
    for (let i = 0; i < xs.length; i++) xs[i] = i;
  },
});

export function addOn(device, x, amount) {
  add.launch({ x, amount, n: x.length }, { device, threads: x.length });
}

export function copyOn(device, x, y) {
  copy.launch({ x, y, n: x.length }, { device, threads: x.length });
}

/** Loses the GPU for the whole process, once the kernel has run. */
export function faultKernel(device) {
  poke.launch({ at: DevicePtr.from(8n, 'float32'), value: 1 }, { device, threads: 1 });
}
