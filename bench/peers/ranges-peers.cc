// The peers of benchmarks/ranges.ts, which builds this with `nvcc -x cu`. Usage: PROGRAM FILE RANGES BYTES, where FILE
// holds the source begins, the target begins and the lengths as uint32. It answers a peer's name with a time in ms.
#include <thrust/iterator/transform_iterator.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_memcpy.cuh>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "block-per-range.h"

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

using Call = std::function<void()>;

double runMs(const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  check(cudaStreamSynchronize(nullptr));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

// As in bench/benchmarks/settled.ts.
double sampleMs(const Call& call) {
  for (double spent = 0; spent < 10;) spent += runMs(call);
  return runMs(call);
}

// With the block size that is fastest on this batch.
Call tuned(void (*kernel)(Batch), Batch batch, size_t count) {
  Call best;
  double bestMs = 1e30;
  for (int threads = 1024; threads >= 32; threads /= 2) {
    const Call call = [=] { kernel<<<count, threads>>>(batch); };
    double ms = sampleMs(call);
    if (ms > 4 * bestMs) break;  // smaller blocks are slower still, and may take seconds
    for (int round = 0; round < 4; ++round) ms = std::min(ms, sampleMs(call));
    if (ms < bestMs) best = call, bestMs = ms;
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 4, "three arguments");
  const size_t count = std::atoll(argv[2]), bytes = std::atoll(argv[3]);
  std::vector<uint32_t> table(3 * count);
  require(!!std::ifstream(argv[1], std::ios::binary).read(reinterpret_cast<char*>(table.data()), 12 * count),
          "reading");

  std::vector<uint8_t> input(bytes), expected(bytes), output(bytes);
  for (size_t i = 0; i < bytes; ++i) input[i] = uint32_t(i) * 0x9e3779b1u >> 24;
  for (size_t i = 0; i < count; ++i) std::copy_n(&input[table[i]], table[2 * count + i], &expected[table[count + i]]);
  uint8_t *source = upload(input), *target = upload(output);
  const uint32_t *sourceBegins = upload(table), *targetBegins = sourceBegins + count, *lengths = targetBegins + count;

  size_t scratchBytes = 0;
  void* scratch = nullptr;
  const auto batched = [&] {
    check(cub::DeviceMemcpy::Batched(scratch, scratchBytes,
                                     thrust::make_transform_iterator(sourceBegins, AddressAt{source}),
                                     thrust::make_transform_iterator(targetBegins, AddressAt{target}), lengths, count));
  };
  batched();  // only finds the size of the scratch memory
  check(cudaMalloc(&scratch, scratchBytes));

  const Batch batch{source, target, sourceBegins, targetBegins, lengths};
  const std::map<std::string, Call> peers{
      {"CUB", batched},
      {"block of bytes", tuned(bytesPerBlock, batch, count)},
      {"block of words", tuned(wordsPerBlock, batch, count)},
      {"flat copy", [&] { check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice)); }},
  };
  for (const auto& [name, call] : peers) {
    check(cudaMemset(target, 0, bytes));
    call();
    check(cudaMemcpy(output.data(), target, bytes, cudaMemcpyDeviceToHost));
    require(output == (name == "flat copy" ? input : expected), name.c_str());
  }
  for (std::string name; std::getline(std::cin, name);) std::cout << sampleMs(peers.at(name)) << std::endl;
}
