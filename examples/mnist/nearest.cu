// For each query image, the index of the nearest training image: squared Euclidean distance, ties to the lowest index.
// `npm run ptx` compiles this into nearest.ptx.

constexpr unsigned WORDS = 28 * 28 / 4;  // an image, four pixels to a word
constexpr unsigned TILE = 8;             // queries per block, so that each load of a training image serves eight
constexpr unsigned BLOCK = 256;          // TILE and BLOCK are repeated in nearest.ts

__device__ unsigned squared_distance(unsigned a, unsigned b) {
  const unsigned differences = __vabsdiffu4(a, b);
  unsigned sum = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const unsigned difference = (differences >> shift) & 0xff;
    sum += difference * difference;
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    nearest(const unsigned char* train, unsigned train_count, const unsigned char* queries, unsigned query_count,
            unsigned* neighbours) {
  __shared__ unsigned tile[WORDS][TILE];
  // Distance in the high half and index in the low half: the minimum is the nearest, then the lowest index.
  __shared__ unsigned long long best[TILE];

  const unsigned first = blockIdx.x * TILE;
  const unsigned count = min(TILE, query_count - first);
  const unsigned* query_words = reinterpret_cast<const unsigned*>(queries) + size_t{first} * WORDS;
  for (unsigned i = threadIdx.x; i < TILE * WORDS; i += BLOCK) {
    tile[i % WORDS][i / WORDS] = i < count * WORDS ? query_words[i] : 0;
  }
  if (threadIdx.x < TILE) best[threadIdx.x] = ~0ull;
  __syncthreads();

  unsigned long long mine[TILE];
  for (unsigned q = 0; q < TILE; q++) mine[q] = ~0ull;

  for (unsigned index = threadIdx.x; index < train_count; index += BLOCK) {
    const unsigned* image = reinterpret_cast<const unsigned*>(train) + size_t{index} * WORDS;
    unsigned distances[TILE] = {};  // at most 784 * 255^2, which fits
    for (unsigned w = 0; w < WORDS; w++) {
      const unsigned pixels = image[w];
      for (unsigned q = 0; q < TILE; q++) distances[q] += squared_distance(pixels, tile[w][q]);
    }
    for (unsigned q = 0; q < TILE; q++) {
      mine[q] = min(mine[q], static_cast<unsigned long long>(distances[q]) << 32 | index);
    }
  }

  for (unsigned q = 0; q < TILE; q++) atomicMin(&best[q], mine[q]);
  __syncthreads();
  if (threadIdx.x < count) neighbours[first + threadIdx.x] = static_cast<unsigned>(best[threadIdx.x]);
}
