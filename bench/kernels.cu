// The benchmarks' kernels, for uvec and for the peers that take CUDA code. A page is as in sizes.ts.
constexpr unsigned kPage = 1024;

extern "C" __global__ void add_first(const unsigned* x, unsigned* sum) { sum[0] += x[0]; }

extern "C" __global__ void increment(unsigned* counter) { ++counter[0]; }

// Adds to *sum the number of pages that start with `value`.
extern "C" __global__ void count_marked(const unsigned* elements, unsigned pages, unsigned value, unsigned* sum) {
  const size_t page = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (page < pages && elements[page * kPage] == value) atomicAdd(sum, 1);
}

extern "C" __global__ void fill(unsigned* elements, unsigned length, unsigned value) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < length) elements[i] = value;
}

__device__ inline unsigned long long now() {
  unsigned long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

// For one block: takes its time, then adds 1 to the start of each page.
extern "C" __global__ void compute(unsigned* elements, unsigned pages, unsigned nanoseconds) {
  const unsigned long long end = now() + nanoseconds;
  while (now() < end) {
  }
  for (size_t page = threadIdx.x; page < pages; page += blockDim.x) ++elements[page * kPage];
}

extern "C" __global__ void add_to_all(unsigned* elements, unsigned length, unsigned amount) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < length) elements[i] += amount;
}

__device__ inline float dotOfPairs(unsigned a, unsigned b, float sum) {
  asm("{ .reg .b16 a0, a1, b0, b1; .reg .f32 x, y; mov.b32 {a0, a1}, %1; mov.b32 {b0, b1}, %2;"
      "cvt.f32.f16 x, a0; cvt.f32.f16 y, b0; fma.rn.f32 %0, x, y, %0;"
      "cvt.f32.f16 x, a1; cvt.f32.f16 y, b1; fma.rn.f32 %0, x, y, %0; }"
      : "+f"(sum)
      : "r"(a), "r"(b));
  return sum;
}

// Eight threads take a row of 384 float16, which is 48 words of 16 bytes. The rows must fill whole warps.
extern "C" __global__ void score_rows(const uint4* __restrict__ matrix, const uint4* __restrict__ query, float* scores,
                                      unsigned rows) {
  const unsigned row = (blockIdx.x * blockDim.x + threadIdx.x) / 8, lane = threadIdx.x % 8;
  if (row >= rows) return;
  float sum = 0;
#pragma unroll
  for (unsigned step = 0; step < 6; ++step) {
    const uint4 a = matrix[size_t{row} * 48 + 8 * step + lane], b = query[8 * step + lane];
    sum = dotOfPairs(a.x, b.x, dotOfPairs(a.y, b.y, dotOfPairs(a.z, b.z, dotOfPairs(a.w, b.w, sum))));
  }
  for (unsigned apart = 4; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  if (lane == 0) scores[row] = sum;
}
