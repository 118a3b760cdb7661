// One step of the heat equation on a square plate. The cells at its edge keep their temperature.
extern "C" __global__ void diffuse(const float* from, float* to, unsigned size, float rate) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= size || y >= size) return;
  const unsigned at = y * size + x;
  const bool isEdge = x == 0 || y == 0 || x == size - 1 || y == size - 1;
  const float here = from[at];
  to[at] = isEdge ? here : here + rate * (from[at - 1] + from[at + 1] + from[at - size] + from[at + size] - 4 * here);
}
