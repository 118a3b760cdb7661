// Ordinary CUDA source. It is compiled wherever there is an NVRTC, and run wherever there is a GPU too.
// scripts/test-nvrtc.js runs this file on several installations.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { batchedCopy, DevicePtr, kernel, pointer, struct, UVec } from 'uvec';
import { afterAll, describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { gpus } from '../support/devices.js';
import { refusal, thrownBy } from '../support/expect.js';
import { SYSTEM } from '../support/system.js';
import { contents } from '../support/vectors.js';

const params = { x: { write: 'float32' } } as const;
const withBody = (head: string, body: string, more = {}) =>
  kernel({ name: 'k', params, source: `${head}\nextern "C" __global__ void k(float* x) { ${body} }`, ...more });
const includes = (...headers: string[]) => headers.map((header) => `#include <${header}>\n`).join('');

const hasNvrtc = await withBody('', '')
  .check()
  .then(
    () => true,
    (error) => (process.env.UVEC_NVRTC || gpus.length > 0 ? Promise.reject(error) : false),
  );

const folder = mkdtempSync(join(tmpdir(), 'uvec headers '));
afterAll(() => rmSync(folder, { recursive: true }));
writeFileSync(join(folder, 'mine.cuh'), '#define MINE 7\n');

const C_HEADERS = includes('stdint.h', 'math.h', 'limits.h', 'float.h', 'stddef.h', 'stdio.h', 'stdlib.h', 'assert.h');
const CPP_HEADERS = includes(
  'cstdint',
  'cmath',
  'climits',
  'cfloat',
  'cstddef',
  'cstdio',
  'cstdlib',
  'cstring',
  'cassert',
);
const CUDA_HEADERS = includes(
  'cuda_fp16.h',
  'cooperative_groups.h',
  'cuda/std/limits',
  'cuda/std/cstdint',
  'cub/block/block_reduce.cuh',
);
const MIXED = 'x[0] = fminf(INFINITY, (INT32_MAX > 0) + (UINT64_MAX > 0) + (FLT_MAX > 0) + (INT_MIN < 0));';

// Each leaves its number in x[0], when it is launched as one block of 64 threads.
const SOURCES: [string, number, ReturnType<typeof withBody>][] = [
  [
    'math.h',
    5,
    withBody(includes('math.h'), 'constexpr float top = INFINITY; x[0] = fminf(top, 1) + isnan(NAN) + floor(M_PI);'),
  ],
  [
    'the float functions of cmath, fpclassify, stdbool.h and inttypes.h',
    3,
    withBody(
      includes('cmath', 'stdbool.h', 'inttypes.h', 'cuda/std/limits'),
      'x[0] = std::fmaxf(1, 0) + (std::fpclassify(1e-40f) == FP_SUBNORMAL) + (sizeof(PRId64) == 4);',
    ),
  ],
  [
    'typedefs that use the integer types',
    2,
    withBody('typedef int32_t at; typedef struct { uint8_t a; } P;', 'x[0] = at(1) + sizeof(P);'),
  ],
  ['cmath', 4, withBody(includes('cmath'), 'x[0] = std::sqrt(9.f) + std::isinf(HUGE_VAL);')],
  [
    'stdint.h',
    3,
    withBody(
      includes('stdint.h'),
      'x[0] = (INT32_MAX == 0x7fffffff) + (INT64_MIN < 0) + (UINT64_C(1) << 40 > (uintptr_t)1);',
    ),
  ],
  ['the integer types without an include', 4, withBody('', 'x[0] = sizeof(int32_t);')],
  [
    'its own limits beside stdint.h',
    2,
    withBody(`${includes('stdint.h')}constexpr int INT32_MAX = 2;`, 'x[0] = INT32_MAX;'),
  ],
  [
    'type_traits and limits',
    256,
    withBody(
      includes('type_traits', 'limits'),
      'x[0] = std::numeric_limits<uint8_t>::max() + std::is_signed<int>::value;',
    ),
  ],
  ['cuda_runtime.h', 2, withBody(includes('cuda_runtime.h'), 'x[0] = make_float2(1, 2).y;')],
  ['cuda_fp16.h', 1.5, withBody(includes('cuda_fp16.h'), 'x[0] = __half2float(__float2half(1.5f));')],
  ['cuda_bf16.h', 1.5, withBody(includes('cuda_bf16.h'), 'x[0] = __bfloat162float(__float2bfloat16(1.5f));')],
  [
    'cooperative groups',
    64,
    withBody(
      includes('cooperative_groups.h', 'cooperative_groups/reduce.h'),
      'x[0] = cooperative_groups::this_thread_block().size();',
    ),
  ],
  [
    'libcu++',
    64,
    withBody(
      includes('cuda/atomic', 'cuda/std/type_traits'),
      'cuda::atomic_ref<float, cuda::thread_scope_device>(x[0]).fetch_add(cuda::std::is_signed<int>::value);',
    ),
  ],
  [
    'CUB',
    64,
    withBody(
      includes('cub/block/block_reduce.cuh'),
      'using R = cub::BlockReduce<float, 64>; __shared__ R::TempStorage s; float n = R(s).Sum(1.f); if (threadIdx.x == 0) x[0] = n;',
    ),
  ],
  ['the standard headers before those of CUDA', 4, withBody(C_HEADERS + CPP_HEADERS + CUDA_HEADERS, MIXED)],
  ['the standard headers after those of CUDA', 4, withBody(CUDA_HEADERS + CPP_HEADERS + C_HEADERS, MIXED)],
  ['includeDirs', 7, withBody('#include "mine.cuh"', 'x[0] = MINE;', { includeDirs: [folder] })],
  [
    'includeDirs with a URL',
    7,
    withBody(includes('mine.cuh'), 'x[0] = MINE;', { includeDirs: [pathToFileURL(folder)] }),
  ],
  [
    'compilerOptions',
    3,
    withBody('__device__ consteval int f() { return N; }', 'x[0] = f();', {
      compilerOptions: ['-DN=3', '--std=c++20'],
    }),
  ],
  [
    'other compilerOptions',
    6,
    withBody('__device__ consteval int f() { return N; }', 'x[0] = f();', {
      compilerOptions: ['-DN=6', '--std=c++20'],
    }),
  ],
  [
    "a template's instance",
    12,
    kernel({
      name: 'my::size<float, 3>',
      params,
      source: 'namespace my { template <class T, int N> __global__ void size(T* x) { x[0] = N * sizeof(T); } }',
    }),
  ],
];

describe.each(hasNvrtc ? ['NVRTC'] : [])('with %s and no GPU, check()', () => {
  test.each(SOURCES)('accepts %s', (_, __, k) => k.check());

  test.each([
    ['a typo', withBody('', 'x[0] = typo;'), /k\.cu\(2\).*typo/],
    [
      'a wrong signature',
      kernel({ name: 'k', params, source: '__global__ void k(int* x) {}' }),
      /must be a pointer to float32/,
    ],
    [
      'a wrong instance',
      kernel({ name: 'k<int>', params, source: 'template <class T> __global__ void k(T* x) {}' }),
      /pointer to float32/,
    ],
    ['an unknown flag', withBody('', '', { compilerOptions: ['--no-such-flag'] }), /no-such-flag/],
    ['a missing header of CUB', withBody(includes('cub/absent.cuh'), ''), /cuda-cccl.*nvidia-cuda-cccl/],
    [
      'a missing header of the runtime',
      withBody(includes('cuda_absent.h'), ''),
      /cuda-cudart-dev.*nvidia-cuda-runtime/,
    ],
    ['a missing header of its own', withBody(includes('absent.h'), ''), /includeDirs/],
    [
      'a typo in a batched copy',
      batchedCopy({ dtype: 'float32', params, cuda: { length: '1', read: 'typo', write: 'x[i] = value' } }),
      /typo/,
    ],
  ])('refuses %s', async (_, k, message) => {
    const error = await k.check().catch((thrown) => thrown);
    expect([error, error.message]).toEqual([refusal('COMPILE'), expect.stringMatching(message)]);
  });

  test('compiles for the architecture that is asked for', async () => {
    const only = (condition: string, more = {}) => withBody(`#if !(${condition})\n#error wrong\n#endif`, '', more);
    await only('__CUDA_ARCH__ == 900').check();
    await only('__CUDA_ARCH__ == 800').check({ arch: 80 });
    await only('__CUDA_ARCH__ == 860', { compilerOptions: ['-arch=sm_86'] }).check();
    await only('defined(__CUDA_ARCH_FEAT_SM90_ALL)').check({ arch: 'sm_90a' });
    await expect(only('__CUDA_ARCH__ == 800').check({ arch: 'sm_75' })).rejects.toEqual(refusal('COMPILE'));
  });

  test('does not start the driver', async () => {
    const maps = await inChild(async ({ add, load }) => {
      await add.check();
      return load('node:fs')
        .readFileSync('/proc/self/maps', 'utf8')
        .match(/\/dev\/nvidia\w*/g);
    });
    expect(maps).toBe(null);
  });
});

test('without NVRTC, check() says how to get it', async () => {
  const message = await inChild(({ add, messageOf }) => messageOf(() => add.check()), null, {
    UVEC_NVRTC: '/none/libnvrtc.so',
  });
  expect(message).toMatch(SYSTEM === 'darwin' ? /^ERR_UVEC_UNSUPPORTED/ : /^ERR_UVEC_COMPILE.*cuda-nvrtc/);
});

const ptxWith = (list: string, body = '') =>
  `.version 7.0\n.target sm_50\n.address_size 64\n.visible .entry k(${list}) {\n${body}\nret;\n}`;

test('check() compares PTX with the params, and passes a kernel that has only a cpu function', async () => {
  await kernel({ name: 'k', params, ptx: ptxWith('.param .u64 x') }).check();
  await kernel({ name: 'k', params, cpu() {} }).check();
  for (const [name, list] of [
    ['k', '.param .u32 x'],
    ['other', '.param .u64 x'],
  ]) {
    await expect(kernel({ name, params, ptx: ptxWith(list) }).check()).rejects.toEqual(refusal('COMPILE'));
  }
});

test('wrong names and options are refused', async () => {
  const names = ['k<float', 'k<a>,b<c>', 'k<int>();//', 'k<"x">', 'k<\n#error\n>', '::k', 'k ', '<int>'];
  const definitions = [
    ...names.map((name) => ({ name })),
    { name: 'k<float>', source: undefined, ptx: '' },
    { includeDirs: folder },
    { includeDirs: [7] },
    { compilerOptions: '-O3' },
    { compilerOptions: ['a\0b'] },
  ];
  for (const wrong of definitions) expect(thrownBy(() => withBody('', '', wrong))).toEqual(refusal('ARGUMENT'));
  await expect(withBody('', '').check({ arch: 'hopper' })).rejects.toEqual(refusal('ARGUMENT'));
  const launch = () =>
    withBody('', '', { cpu() {} }).launch({ x: UVec.zeros('float32', 1) }, { threads: 1, cooperative: 1 });
  expect(thrownBy(launch)).toEqual(refusal('ARGUMENT'));
});

describe.each(gpus)('on %s', (device) => {
  test.each(SOURCES)('%s gives %d', (_, expected, k) => {
    const x = UVec.zeros('float32', 1, { device });
    k.launch({ x }, { grid: 1, block: 64 });
    expect(x.get(0)).toBe(expected);
  });

  test.each([
    ['float4*', { write: 'float32' }, 'void k(float4* x) { x[0] = x[1]; }'],
    ['double2* __restrict__', { write: 'float32' }, 'void k(double2* __restrict__ x) { x[0] = x[1]; }'],
    ['a span of float4', { write: 'float32', as: 'span' }, 'void k(Span x) { x.data[0] = x.data[1]; }'],
  ])('a view that is not aligned for %s is refused, and an aligned one works', (_, x, signature) => {
    const source = `struct Span { float4* data; unsigned long long length; }; __global__ ${signature}`;
    const k = kernel({ name: 'k', params: { x }, source });
    const v = UVec.from(
      Float32Array.from({ length: 16 }, (_, i) => i),
      { device },
    );
    const [, chunk] = v.clone().intoChunks(9);
    for (const misaligned of [v.view(1, 9), v.view(2, 10), chunk]) {
      expect(() => k.launch({ x: misaligned }, { threads: 1 })).toThrow(
        /^ERR_UVEC_ARGUMENT: argument x of k .* multiple of 16/,
      );
    }
    k.launch({ x: v.view(4, 12) }, { grid: 1, block: 1 });
    expect(contents(v.view(3, 9))).toEqual([3, 8, 9, 10, 11, 8]);
  });

  test('a misaligned raw pointer is refused, and so is a view against the alignment that PTX declares', () => {
    const raw = kernel({
      name: 'k',
      params: { at: pointer('float32') },
      source: '__global__ void k(float* at) { *at = 1; }',
    });
    expect(() => raw.launch({ at: DevicePtr.from(2n, 'float32') }, { device, threads: 1 })).toThrow(
      refusal('ARGUMENT'),
    );
    const declared = kernel({ name: 'k', params, ptx: ptxWith('.param .u64 .ptr .global .align 16 x') });
    const x = UVec.zeros('float32', 8, { device });
    expect(() => declared.launch({ x: x.view(1) }, { threads: 1 })).toThrow(refusal('ARGUMENT'));
    declared.launch({ x: x.view(4) }, { threads: 1 });
  });

  test.each([4, 8, 16, 32])('a PTX parameter with .align %i arrives', (alignment) => {
    const ptx = ptxWith(
      `.param .u64 out, .param .u32 before, .param .align ${alignment} .b8 pair[16], .param .u32 after`,
      `.reg .u64 %p; .reg .u32 %r<4>; ld.param.u64 %p, [out];
      ld.param.u32 %r0, [before]; ld.param.u32 %r1, [pair]; ld.param.u32 %r2, [pair+8]; ld.param.u32 %r3, [after];
      st.u32 [%p], %r0; st.u32 [%p+4], %r1; st.u32 [%p+8], %r2; st.u32 [%p+12], %r3;`,
    );
    const pair = struct({ a: 'uint64', b: 'uint64' });
    const k = kernel({ name: 'k', params: { out: { write: 'uint32' }, before: 'uint32', pair, after: 'uint32' }, ptx });
    const out = UVec.zeros('uint32', 4, { device });
    k.launch({ out, before: 1, pair: { a: 2, b: 3 }, after: 4 }, { grid: 1, block: 1 });
    expect(contents(out)).toEqual([1, 2, 3, 4]);
  });

  test('the blocks of a cooperative launch can wait for each other, and too many are refused', () => {
    const body =
      'if (threadIdx.x == 0) atomicAdd(x, 1); cooperative_groups::this_grid().sync(); x[1 + blockIdx.x] = x[0];';
    const k = withBody(includes('cooperative_groups.h'), body);
    const x = UVec.zeros('float32', 9, { device });
    expect(() => k.launch({ x }, { grid: 1e6, block: 32, cooperative: true })).toThrow(
      /^ERR_UVEC_ARGUMENT.*has room for \d+/,
    );
    k.launch({ x }, { grid: 8, block: 32, cooperative: true });
    expect(contents(x)).toEqual(Array(9).fill(8));
  });

  test("compilerOptions can ask for the GPU's architecture-specific features", () => {
    const x = UVec.zeros('float32', 1, { device });
    withBody('', 'x[0] = __CUDA_ARCH__ / 10;').launch({ x }, { threads: 1 });
    const arch = x.get(0);
    const compilerOptions = [`--gpu-architecture=sm_${arch}${arch === 90 ? 'a' : ''}`];
    withBody('', '\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\nx[0] = 1;\n#else\nx[0] = 0;\n#endif\n', {
      compilerOptions,
    }).launch({ x }, { threads: 1 });
    expect(x.get(0)).toBe(Number(arch === 90));
  });
});
