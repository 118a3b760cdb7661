// The few cuBLAS functions that the example needs, called through koffi. Each throws if cuBLAS refuses.
import { join } from 'node:path';
import koffi from 'koffi';

export const CUBLAS_OP_N = 0;

type Call = (...args: unknown[]) => void;
type Library = ReturnType<typeof koffi.load>;

export interface Cublas {
  readonly file: string;
  create(): bigint;
  readonly destroy: Call;
  readonly setStream: Call;
  readonly sgemm: Call;
}

function open(): { file: string; library: Library } {
  const roots = new Set([process.env.CUDA_HOME, process.env.CUDA_PATH, '/usr/local/cuda']);
  const directories = [...roots].flatMap((root) => (root ? [join(root, 'lib64'), join(root, 'lib')] : []));
  const tried: string[] = [];
  for (const directory of ['', ...directories]) {
    for (const name of ['libcublas.so.13', 'libcublas.so.12']) {
      const file = join(directory, name);
      try {
        return { file, library: koffi.load(file) };
      } catch (error) {
        tried.push(`  ${file}: ${(error as Error).message}`);
      }
    }
  }
  throw new Error(
    `cuBLAS was not found. Install the CUDA toolkit, 12 or 13, and set CUDA_HOME to it. Tried:\n${tried.join('\n')}`,
  );
}

export function loadCublas(): Cublas {
  // Koffi calls C on a stack of its own, far smaller than the main thread's that cuBLAS is used to.
  koffi.config({ sync_stack_size: 8 << 20 });
  const { file, library } = open();
  const statusName = library.func('const char *cublasGetStatusName(int status)');

  function declare(name: string, params: string): Call {
    const call = library.func(`int ${name}(${params})`);
    return (...args) => {
      const status: number = call(...args);
      if (status !== 0) throw new Error(`${name} failed: ${statusName(status)}`);
    };
  }

  // cublas_v2.h adds the _v2 to these names. `alpha` and `beta` are on the host, the matrices on the device.
  const create = declare('cublasCreate_v2', '_Out_ void **handle');
  return {
    file,
    create(): bigint {
      const handle = [0n];
      create(handle);
      return handle[0];
    },
    destroy: declare('cublasDestroy_v2', 'void *handle'),
    setStream: declare('cublasSetStream_v2', 'void *handle, void *stream'),
    sgemm: declare(
      'cublasSgemm_v2',
      'void *handle, int transa, int transb, int m, int n, int k, const float *alpha, ' +
        'const void *a, int lda, const void *b, int ldb, const float *beta, void *c, int ldc',
    ),
  };
}
