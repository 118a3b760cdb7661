// What another CUDA library does to a thread: through the real driver, or through the emulator.
import { createRequire } from 'node:module';
import * as emulator from 'uvec/emulator';

const GLOBAL_MODE = 0;
const NON_BLOCKING = 1;

function throughDriver() {
  const libcuda = createRequire(import.meta.url)('koffi').load('libcuda.so.1');
  const call = (signature, ...args) => libcuda.func(`int ${signature}`)(...args);
  const handleFrom = (signature, ...args) => {
    const result = new BigUint64Array(1);
    const status = call(signature, result, ...args);
    if (status !== 0) throw new Error(`${signature} gave ${status}`);
    return result[0];
  };
  call('cuInit(unsigned int)', 0);
  return {
    createContext: () => handleFrom('cuCtxCreate_v2(void*, unsigned int, int)', 0, 0),
    beginCapture() {
      const stream = handleFrom('cuStreamCreate(void*, unsigned int)', NON_BLOCKING);
      call('cuStreamBeginCapture_v2(uint64_t, int)', stream, GLOBAL_MODE);
      return { stream, end: () => call('cuStreamEndCapture(uint64_t, void*)', stream, new BigUint64Array(1)) === 0 };
    },
    upload(target, source, bytes, stream) {
      const status = call('cuMemcpyHtoDAsync_v2(uint64_t, uint64_t, size_t, uint64_t)', target, source, bytes, stream);
      if (status !== 0) throw new Error(`the copy gave ${status}`);
    },
    threadState() {
      const mode = Int32Array.of(GLOBAL_MODE);
      call('cuThreadExchangeStreamCaptureMode(void*)', mode);
      const captureMode = mode[0] === GLOBAL_MODE ? 'global' : 'relaxed';
      call('cuThreadExchangeStreamCaptureMode(void*)', mode);
      return { context: handleFrom('cuCtxGetCurrent(void*)'), captureMode };
    },
  };
}

export function otherLibrary(device) {
  if (device.startsWith('cuda')) return throughDriver();
  return {
    createContext: () => emulator.createContext(device),
    beginCapture: () => emulator.beginCapture(device),
    upload: emulator.upload,
    threadState: emulator.threadState,
  };
}
