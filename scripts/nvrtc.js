// CUDA C to PTX with NVRTC 12.0. A driver refuses PTX from a newer toolkit, and all from 525 on accept this one's.
import { join } from 'node:path';
import koffi from 'koffi';
import { condaPrefix } from './conda.js';
import { root } from './shell.js';

// The exact build, since the PTX names it and must come out the same on every machine.
const PACKAGE = 'cuda-nvrtc=12.0.76';
const OPTIONS = ['--gpu-architecture=compute_50', '--std=c++17'];

/** For the kernels of uvec/ops, which include CUB, and their own headers by their paths in native/. */
export function includeOptions() {
  const prefix = condaPrefix('cub-2.8.2', ['cccl=2.8.2', 'cuda-cudart-dev_linux-64=12.0.107']);
  const folders = [
    join(root, 'native'),
    join(prefix, 'include'),
    join(prefix, 'targets/x86_64-linux/include'),
    join(root, 'include'),
  ];
  // 1444 is for what CUB has deprecated and still uses itself.
  return [
    '--define-macro=NDEBUG',
    '--device-as-default-execution-space',
    '--diag-suppress=1444',
    ...folders.map((folder) => `--include-path=${folder}`),
  ];
}

function load() {
  const library = koffi.load(join(condaPrefix('nvrtc-12.0.76', [PACKAGE]), 'lib/libnvrtc.so.12'));
  const errorString = library.func('const char *nvrtcGetErrorString(int)');
  const checked = (declaration) => {
    const call = library.func(declaration);
    return (...args) => {
      const status = call(...args);
      if (status !== 0) throw new Error(`${call.info.name}: ${errorString(status)}`);
    };
  };
  const text = (name) => {
    const getSize = checked(`int nvrtcGet${name}Size(void *, _Out_ size_t *)`);
    const get = checked(`int nvrtcGet${name}(void *, void *)`);
    return (program) => {
      const size = [0];
      getSize(program, size);
      const bytes = Buffer.alloc(Number(size[0]));
      get(program, bytes);
      return bytes.toString('utf8', 0, bytes.length - 1);
    };
  };
  return {
    create: checked('int nvrtcCreateProgram(_Out_ void **, str, str, int, const char **, const char **)'),
    compile: library.func('int nvrtcCompileProgram(void *, int, const char **)'),
    destroy: checked('int nvrtcDestroyProgram(_Inout_ void **)'),
    log: text('ProgramLog'),
    ptx: text('PTX'),
  };
}

let nvrtc;

/**
 * Compiles `source`, which may include any of `headers` (name to text). They are passed as text so that no path
 * of this machine reaches the output. Returns the compiler's `log`, and `ptx` if it succeeded.
 */
export function compile(name, source, headers, further = []) {
  nvrtc ??= load();
  const handle = [null];
  nvrtc.create(handle, source, name, headers.size, [...headers.values()], [...headers.keys()]);
  const [program] = handle;
  try {
    const options = [...OPTIONS, ...further];
    const succeeded = nvrtc.compile(program, options.length, options) === 0;
    return { log: nvrtc.log(program), ptx: succeeded ? nvrtc.ptx(program) : undefined };
  } finally {
    nvrtc.destroy(handle);
  }
}
