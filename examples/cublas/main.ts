// Multiplies two matrices with cuBLAS, in place in their vectors, and checks the product against the CPU's.
import { access, accessOn, type Device, defaultDevice, devices, synchronize, UVec } from 'uvec';
import { CUBLAS_OP_N, type Cublas, loadCublas } from './cublas.js';

// C (M × N) = A (M × K) · B (K × N), all row-major.
const [M, N, K] = [384, 256, 512];

/** Exits with the reason if there is no GPU or no cuBLAS. */
function setUp(): { device: Device; cublas: Cublas } {
  try {
    const device = defaultDevice();
    if (!device.startsWith('cuda')) {
      const reason = devices().length > 1 ? `UVEC_DEVICE is ${device}` : 'none was found';
      throw new Error(`cuBLAS needs a real GPU, and ${reason}.`);
    }
    return { device, cublas: loadCublas() };
  } catch (error) {
    console.error((error as Error).message);
    process.exit(2);
  }
}

/** Small whole numbers, whose products add up exactly in any order. */
function matrix(length: number, modulus: number): UVec<'float32'> {
  return UVec.from(Float32Array.from({ length }, (_, i) => ((i * i + i) % modulus) - (modulus >> 1)));
}

function countEqual(a: ArrayLike<number>, b: ArrayLike<number>, c: ArrayLike<number>): number {
  let equal = 0;
  for (let row = 0; row < M; row++) {
    for (let column = 0; column < N; column++) {
      let sum = 0;
      for (let i = 0; i < K; i++) sum += a[row * K + i] * b[i * N + column];
      if (c[row * N + column] === sum) equal++;
    }
  }
  return equal;
}

const { device, cublas } = setUp();
console.log(`Device: ${device}, with ${cublas.file}`);

const a = matrix(M * K, 61);
const b = matrix(K * N, 53);
const c = UVec.uninitialized('float32', M * N, { device });

// A handle belongs to the context that is current, which inside accessOn is the device's.
const handle = accessOn(device, {}, () => cublas.create());
try {
  // This uploads A and B, queues the product behind them, and returns without waiting for it.
  accessOn(device, { a: { read: a }, b: { read: b }, c: { overwrite: c } }, ({ a, b, c }, { stream }) => {
    const [alpha, beta] = [Float32Array.of(1), Float32Array.of(0)];
    cublas.setStream(handle, stream);
    // cuBLAS is column-major, so it sees each matrix transposed: Cᵀ = Bᵀ · Aᵀ.
    const [A, B, C] = [a.ptr.address, b.ptr.address, c.ptr.address];
    cublas.sgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, M, K, alpha, B, N, A, K, beta, C, N);
  });

  // Reading C waits for cuBLAS as it would for a kernel.
  const equal = access({ a: { read: a }, b: { read: b }, c: { read: c } }, ({ a, b, c }) => countEqual(a, b, c));
  console.log(`${equal} of ${M * N} elements equal the CPU's`);
  const uploaded = [a, b, c].reduce((sum, vector) => sum + vector.transfers().toDevice.bytes, 0);
  console.log(`${uploaded} bytes uploaded, ${c.transfers().toHost.bytes} downloaded`);
  if (equal !== M * N) process.exitCode = 1;
} finally {
  // The vectors outlive their queued work by themselves. The handle, whose workspace that work uses, does not.
  for (const vector of [a, b, c]) vector.dispose();
  synchronize(device);
  accessOn(device, {}, () => cublas.destroy(handle));
}
