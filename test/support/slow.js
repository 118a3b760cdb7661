// Work on int32 vectors that is still running after the call returns. A kernel's `cpu` function runs at once,
// so the emulator gets delayed built-in operations instead. Its delays last until the test ends.
import { kernel } from 'uvec';
import { configure } from 'uvec/emulator';

/** For tests that pass however early the work ends, but catch a missing wait only while it runs. */
export const BRIEF_MS = 60;

/** For tests that need the work to outlast their next few steps, on a busy machine too. */
export const LONG_MS = 1000;

const SPIN = `__device__ void spin(int ms) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
  while (now - start < ms * 1000000ull);
}`;

export const lateFill = kernel({
  name: 'late_fill',
  params: { y: { overwrite: 'int32' }, value: 'int32', n: 'int32', ms: 'int32' },
  source: `${SPIN}
  extern "C" __global__ void late_fill(int* y, int value, int n, int ms) {
    spin(ms);
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = value;
  }`,
  cpu({ y, value }) {
    y.fill(value);
  },
});

export const lateCopy = kernel({
  name: 'late_copy',
  params: { x: { read: 'int32' }, y: { overwrite: 'int32' }, n: 'int32', ms: 'int32' },
  source: `${SPIN}
  extern "C" __global__ void late_copy(const int* x, int* y, int n, int ms) {
    spin(ms);
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i];
  }`,
  cpu({ x, y }) {
    y.set(x);
  },
});

export function slowFill(device, y, value, ms = BRIEF_MS) {
  if (device.startsWith('emu')) {
    configure(device, { kernelDelayMs: ms });
    y.fill(value, { device });
  } else {
    lateFill.launch({ y, value, n: y.length, ms }, { device, grid: 1, block: 256 });
  }
}

export function slowCopy(device, x, y, ms = BRIEF_MS) {
  if (device.startsWith('emu')) {
    configure(device, { copyDelayMs: ms, kernelDelayMs: ms });
    y.copyFrom(x, { device });
  } else {
    lateCopy.launch({ x, y, n: x.length, ms }, { device, grid: 1, block: 256 });
  }
}

/** Delays an emulated device's copies. A real one copies at its own pace. */
export function delayCopies(device, ms = BRIEF_MS) {
  if (device.startsWith('emu')) configure(device, { copyDelayMs: ms });
}
