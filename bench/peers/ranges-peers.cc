// The peers of bench/ranges.ts, which builds this with `nvcc -x cu`. Usage: PROGRAM FILE RANGES BYTES ROUNDS, where
// FILE holds the source begins, the target begins and the lengths as uint32. Prints a name and a median in ms per line.
#include <thrust/iterator/transform_iterator.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_memcpy.cuh>
#include <fstream>
#include <vector>

namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)));
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

struct AddressAt {
  uint8_t* base;
  __host__ __device__ uint8_t* operator()(uint32_t begin) const { return base + begin; }
};

__global__ void blockPerRange(const uint8_t* __restrict__ source, uint8_t* __restrict__ target,
                              const uint32_t* sourceBegins, const uint32_t* targetBegins, const uint32_t* lengths) {
  const uint8_t* __restrict__ from = source + sourceBegins[blockIdx.x];
  uint8_t* __restrict__ to = target + targetBegins[blockIdx.x];
  const uint32_t length = lengths[blockIdx.x];
#pragma unroll 8
  for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) to[i] = from[i];
}

// From the call to completion. A slow peer gets fewer rounds.
template <class Call>
double medianMs(int rounds, const Call& call) {
  std::vector<double> samples;
  double spent = 0;
  for (int round = -3; round < rounds && (spent < 200 || round < 3); ++round) {
    const auto start = std::chrono::steady_clock::now();
    call();
    check(cudaStreamSynchronize(nullptr));
    const double ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    if (round >= 0) samples.push_back(ms);
    spent += ms;
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 5, "four arguments");
  const size_t count = std::atoll(argv[2]), bytes = std::atoll(argv[3]);
  const int rounds = std::atoi(argv[4]);
  std::vector<uint32_t> table(3 * count);
  require(!!std::ifstream(argv[1], std::ios::binary).read(reinterpret_cast<char*>(table.data()), 12 * count),
          "reading");

  std::vector<uint8_t> input(bytes), expected(bytes), output(bytes);
  for (size_t i = 0; i < bytes; ++i) input[i] = uint32_t(i) * 0x9e3779b1u >> 24;
  for (size_t i = 0; i < count; ++i) std::copy_n(&input[table[i]], table[2 * count + i], &expected[table[count + i]]);
  uint8_t *source = upload(input), *target = upload(output);
  const uint32_t *sourceBegins = upload(table), *targetBegins = sourceBegins + count, *lengths = targetBegins + count;

  const auto report = [&](const char* name, const std::vector<uint8_t>& result, const auto& call) {
    check(cudaMemset(target, 0, bytes));
    const double ms = medianMs(rounds, call);
    check(cudaMemcpy(output.data(), target, bytes, cudaMemcpyDeviceToHost));
    require(output == result, name);
    std::printf("%s %f\n", name, ms);
  };

  size_t scratchBytes = 0;
  void* scratch = nullptr;
  const auto batched = [&] {
    check(cub::DeviceMemcpy::Batched(scratch, scratchBytes,
                                     thrust::make_transform_iterator(sourceBegins, AddressAt{source}),
                                     thrust::make_transform_iterator(targetBegins, AddressAt{target}), lengths, count));
  };
  batched();  // only finds the size of the scratch memory
  check(cudaMalloc(&scratch, scratchBytes));
  report("cub", expected, batched);
  for (const int threads : {64, 128, 256, 1024}) {
    report("block", expected,
           [&] { blockPerRange<<<count, threads>>>(source, target, sourceBegins, targetBegins, lengths); });
  }
  report("flat", input, [&] { check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice)); });
}
