// Adds to *matches how many of elements[0], elements[stride], elements[2 * stride]... equal `value`.
extern "C" __global__ void count_equal(const unsigned* elements, unsigned length, unsigned stride, unsigned value,
                                       unsigned* matches) {
  const size_t thread = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  unsigned count = 0;
  for (size_t i = thread * stride; i < length; i += threads * stride) count += elements[i] == value;
  if (count > 0) atomicAdd(matches, count);
}
