// The stress harness's kernels. Their host implementations are in kernels.ts.

struct Span {
  unsigned* data;
  unsigned long long length;
};

static __device__ unsigned position() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void stress_gather(const unsigned* data, unsigned* seen, unsigned length) {
  const unsigned i = position();
  if (i < length) seen[i] = data[i];
}

extern "C" __global__ void stress_exchange(unsigned* data, unsigned* seen, unsigned length, unsigned stamp) {
  const unsigned i = position();
  if (i >= length) return;
  seen[i] = data[i];
  data[i] = stamp;
}

extern "C" __global__ void stress_gather_span(Span span, unsigned* seen) {
  const unsigned i = position();
  if (i < span.length) seen[i] = span.data[i];
}

extern "C" __global__ void stress_stamp_span(Span span, unsigned stamp) {
  const unsigned i = position();
  if (i < span.length) span.data[i] = stamp;
}
