// For each query, the row of the matrix with the largest dot product; ties go to the lowest row. One block a query.
// `npm run ptx` compiles this into best_match.ptx.

constexpr unsigned DIMENSIONS = 64;  // repeated in embeddings.ts
constexpr unsigned BLOCK = 256;      // repeated in best-match.ts

struct Floats {
  const float* data;
  unsigned long long length;
};

struct Match {
  unsigned row;
  float score;
};

__device__ Match better(Match a, Match b) { return b.score > a.score || (b.score == a.score && b.row < a.row) ? b : a; }

extern "C" __global__ void __launch_bounds__(BLOCK) best_match(Floats matrix, const float* queries, Match* matches) {
  __shared__ Match best[BLOCK];
  const float* query = queries + size_t{blockIdx.x} * DIMENSIONS;

  Match mine{0, -2};  // below any product of unit vectors
  for (unsigned row = threadIdx.x; row < matrix.length / DIMENSIONS; row += BLOCK) {
    float score = 0;
    for (unsigned i = 0; i < DIMENSIONS; i++) score += matrix.data[size_t{row} * DIMENSIONS + i] * query[i];
    mine = better(mine, {row, score});
  }
  best[threadIdx.x] = mine;
  __syncthreads();

  if (threadIdx.x != 0) return;
  for (unsigned other = 1; other < BLOCK; other++) mine = better(mine, best[other]);
  matches[blockIdx.x] = mine;
}
