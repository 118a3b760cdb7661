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
