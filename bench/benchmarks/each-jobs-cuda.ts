// Three kernels of real-kernels.ts as a CUDA programmer would write them. Every launch fills its blocks.
import { kernel } from 'uvec';
import { BATCH, TILE } from '../real-kernels.js';

/** With the usual reduction for this prime, by which 2⁶⁴ is 2³² − 1, and 2⁹⁶ is −1. */
const FIELD = `
using u64 = unsigned long long;
constexpr u64 P = 0xffffffff00000001, GAP = 0xffffffff;
__device__ __forceinline__ u64 add(u64 a, u64 b) { const u64 sum = a + b; return sum < a || sum >= P ? sum - P : sum; }
__device__ __forceinline__ u64 subtract(u64 a, u64 b) { return a < b ? a - b + P : a - b; }
__device__ __forceinline__ u64 multiply(u64 a, u64 b) {
  const u64 low = a * b, high = __umul64hi(a, b), top = high >> 32;
  return add(low < top ? low - top - GAP : low - top, (high & GAP) * GAP);
}`;

export const inCudaC = {
  attract: kernel({
    name: 'attract',
    params: { x: { read: 'float32' }, out: { overwrite: 'float32' }, n: 'int32' },
    source: `extern "C" __global__ void attract(const float* x, float* out, int n) {
      __shared__ float4 others[${TILE}];
      const float4* bodies = reinterpret_cast<const float4*>(x);
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      const float4 own = bodies[i];
      float ax = 0, ay = 0, az = 0;
      for (int start = 0; start < n; start += ${TILE}) {
        others[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        #pragma unroll 8
        for (int k = 0; k < ${TILE}; k++) {
          const float4 other = others[k];
          const float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
          const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = other.w * inverse * inverse * inverse;
          ax += dx * pull; ay += dy * pull; az += dz * pull;
        }
        __syncthreads();
      }
      out[3 * i] = ax; out[3 * i + 1] = ay; out[3 * i + 2] = az;
    }`,
  }),
  stage: kernel({
    name: 'stage',
    params: { out: { write: 'uint64' }, roots: { read: 'uint64' }, half: 'int32' },
    source: `${FIELD}
    extern "C" __global__ void stage(u64* out, const u64* __restrict__ roots, int half) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x, j = i & (half - 1), at = 2 * i - j;
      const u64 u = out[at], v = multiply(out[at + half], roots[half + j]);
      out[at] = add(u, v);
      out[at + half] = subtract(u, v);
    }`,
  }),
  invert: kernel({
    name: 'invert',
    params: { x: { read: 'uint64' }, out: { overwrite: 'uint64' }, calls: 'int32' },
    source: `${FIELD}
    extern "C" __global__ void invert(const u64* __restrict__ x, u64* out, int calls) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      u64 before[${BATCH}], product = 1, inverse = 1;
      for (int k = 0; k < ${BATCH}; k++) {
        before[k] = product;
        product = multiply(product, x[k * calls + i]);
      }
      for (u64 square = product, left = P - 2; left > 0; left >>= 1) {
        if (left & 1) inverse = multiply(inverse, square);
        square = multiply(square, square);
      }
      for (int k = ${BATCH} - 1; k >= 0; k--) {
        out[k * calls + i] = multiply(inverse, before[k]);
        inverse = multiply(inverse, x[k * calls + i]);
      }
    }`,
  }),
};
