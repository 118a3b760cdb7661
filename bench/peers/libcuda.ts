// The few driver functions that the peers need, called through koffi. Each throws if the driver refuses.
import { koffi } from './koffi.js';

export type Driver = ReturnType<typeof loadDriver>;

export function loadDriver() {
  const library = koffi.load(process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1');
  const errorName = library.func('int cuGetErrorName(int, _Out_ const char **)');

  function declare(name: string, params: string): (...args: unknown[]) => void {
    const call = library.func(`int ${name}(${params})`);
    return (...args) => {
      const status: number = call(...args);
      if (status === 0) return;
      const text = [null];
      errorName(status, text);
      throw new Error(`${name} failed: ${text[0] ?? status}`);
    };
  }

  /** For a function that hands back its result through its first parameter. */
  function returning<T = bigint>(name: string, params: string): (...args: unknown[]) => T {
    const call = declare(name, `_Out_ ${params}`);
    return (...args) => {
      const result: unknown[] = [null];
      call(result, ...args);
      return result[0] as T;
    };
  }

  // The names without _v2 are the old 32-bit interface. A device pointer is declared as a pointer: it has that size.
  return {
    init: declare('cuInit', 'unsigned int'),
    deviceGet: returning<number>('cuDeviceGet', 'int *, int'),
    primaryCtxRetain: returning('cuDevicePrimaryCtxRetain', 'void **, int'),
    ctxSetCurrent: declare('cuCtxSetCurrent', 'void *'),
    streamCreate: returning('cuStreamCreate', 'void **, unsigned int'),
    streamSynchronize: declare('cuStreamSynchronize', 'void *'),
    streamDestroy: declare('cuStreamDestroy_v2', 'void *'),
    memAlloc: returning('cuMemAlloc_v2', 'void **, size_t'),
    memFree: declare('cuMemFree_v2', 'void *'),
    memAllocAsync: returning('cuMemAllocAsync', 'void **, size_t, void *'),
    memFreeAsync: declare('cuMemFreeAsync', 'void *, void *'),
    memHostAlloc: returning('cuMemHostAlloc', 'void **, size_t, unsigned int'),
    memFreeHost: declare('cuMemFreeHost', 'void *'),
    memsetD32Async: declare('cuMemsetD32Async', 'void *, unsigned int, size_t, void *'),
    memcpyDtoHAsync: declare('cuMemcpyDtoHAsync_v2', 'void *, void *, size_t, void *'),
    memcpyHtoDAsync: declare('cuMemcpyHtoDAsync_v2', 'void *, void *, size_t, void *'),
    eventCreate: returning('cuEventCreate', 'void **, unsigned int'),
    eventRecord: declare('cuEventRecord', 'void *, void *'),
    eventDestroy: declare('cuEventDestroy_v2', 'void *'),
    streamBeginCapture: declare('cuStreamBeginCapture_v2', 'void *, int'),
    streamEndCapture: declare('cuStreamEndCapture', 'void *, _Out_ void **'),
    graphInstantiate: returning('cuGraphInstantiateWithFlags', 'void **, void *, uint64_t'),
    graphLaunch: declare('cuGraphLaunch', 'void *, void *'),
    graphDestroy: declare('cuGraphDestroy', 'void *'),
    graphExecDestroy: declare('cuGraphExecDestroy', 'void *'),
    moduleLoadData: returning('cuModuleLoadData', 'void **, const char *'),
    moduleGetFunction: returning('cuModuleGetFunction', 'void **, void *, const char *'),
    launchKernel: declare('cuLaunchKernel', `void *, ${'unsigned int, '.repeat(7)}void *, void *, void *`),
  };
}
