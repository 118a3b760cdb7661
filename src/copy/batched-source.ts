// The kernel of a batched copy with the user's own reader and writer. It shares the work out by elements:
//
// 1. Blocks take groups of ranges from a counter, smaller ones if there are few ranges. A block lays its group's
//    ranges end to end, and each thread finds the range of its element by bisection. Long ranges go on lists instead.
// 2. Once every group has been looked at, the listed ranges are dealt out to all blocks in chunks.
//
// Only a running block can have taken a group, so the wait between the two always ends.
import { isReadOnly, type Param } from '../kernel/params.js';
import type { DType, PointerType, SpanType } from '../types/dtypes.js';
import { CTypes } from './c-types.js';

export interface CudaExpressions {
  /** The elements of range number `range`. */
  length: string;
  /** Element `i` of it. */
  read: string;
  /** Stores `value` as element `i` of it. */
  write: string;
}

export const KERNEL_NAME = 'uvec_batched_copy';
export const BLOCK = 256;
const CHUNK = 4096;
const LONG_RANGE = 4 * CHUNK;
/** Each list is for ranges 16 times as long as the one before, so that long ranges cannot crowd out a huge one. */
const LISTS = 4;
/** Past this many of its kind, a long range stays with its block. */
const LIST_ROOM = 4096;
/** The groups taken, the groups looked at, and the ranges found for each list. */
const COUNTERS = 2 + LISTS;
/** After the counters come the lists, of a range and a length in each place. */
export const SHARED_WORDS: number = COUNTERS + 2 * LISTS * LIST_ROOM;

export function batchedSource(dtype: DType, params: readonly Param[], cuda: CudaExpressions): string {
  const types = new CTypes();
  const value = types.nameOf(dtype);
  const paramTypes = params.map((param) => {
    const type = param.layout.dtype as PointerType | SpanType;
    return isReadOnly(param) ? types.readonlyNameOf(type) : types.nameOf(type);
  });
  // Only the user's expressions see the user's names, which could hide those that the kernel needs.
  const declared = params.map(({ name }, index) => `${paramTypes[index]} ${name}, `).join('');
  const taken = paramTypes.map((type, index) => `${type} uvec_param${index}, `).join('');
  const passed = params.map((_, index) => `uvec_param${index}, `).join('');
  // On lines of their own, so that a comment at the end of one hides nothing, and the compiler's log names it.
  const expression = (name: keyof CudaExpressions): string =>
    `(\n#line 1 "cuda.${name}"\n${cuda[name]}\n#line 1 "uvec"\n)`;
  return `${types.declarations.join('\n')}
__device__ inline long long uvec_length(${declared}long long range) { return ${expression('length')}; }
__device__ inline ${value} uvec_read(${declared}long long range, long long i) { return ${expression('read')}; }
__device__ inline void uvec_write(${declared}long long range, long long i, ${value} value) { ${expression('write')}; }
#define UVEC_COPY(range, i) uvec_write(${passed}range, i, uvec_read(${passed}range, i))
#define UVEC_ENTRY(list, place) (uvec_seen + ${COUNTERS} + 2 * (list * ${LIST_ROOM} + place))

extern "C" __global__ void __launch_bounds__(${BLOCK})
${KERNEL_NAME}(${taken}long long uvec_ranges, unsigned long long* uvec_shared) {
  __shared__ long long uvec_ends[${BLOCK}], uvec_group;
  const int uvec_me = threadIdx.x;
  const long long uvec_size = min(uvec_ranges / gridDim.x + 1, ${BLOCK}ll);
  const long long uvec_groups = (uvec_ranges + uvec_size - 1) / uvec_size;
  volatile unsigned long long* uvec_seen = uvec_shared;
  for (;;) {
    __syncthreads();
    if (uvec_me == 0) uvec_group = atomicAdd(uvec_shared, 1ull);
    __syncthreads();
    if (uvec_group >= uvec_groups) break;
    const long long uvec_first = uvec_group * uvec_size;
    const bool uvec_mine = uvec_me < uvec_size && uvec_first + uvec_me < uvec_ranges;
    long long uvec_n = uvec_mine ? max(uvec_length(${passed}uvec_first + uvec_me), 0ll) : 0;
    if (uvec_n >= ${LONG_RANGE}) {
      const int uvec_list = min((63 - __clzll(uvec_n / ${LONG_RANGE})) / 4, ${LISTS - 1});
      const unsigned long long uvec_place = atomicAdd(uvec_shared + 2 + uvec_list, 1ull);
      if (uvec_place < ${LIST_ROOM}) {
        UVEC_ENTRY(uvec_list, uvec_place)[0] = uvec_first + uvec_me;
        UVEC_ENTRY(uvec_list, uvec_place)[1] = uvec_n;
        __threadfence();
        uvec_n = 0;
      }
    }
    uvec_ends[uvec_me] = uvec_n;
    __syncthreads();
    if (uvec_me == 0) {
      __threadfence();
      atomicAdd(uvec_shared + 1, 1ull);
    }
    for (int uvec_step = 1; uvec_step < ${BLOCK}; uvec_step *= 2) {
      if (uvec_me >= uvec_step) uvec_n += uvec_ends[uvec_me - uvec_step];
      __syncthreads();
      uvec_ends[uvec_me] = uvec_n;
      __syncthreads();
    }
    for (long long uvec_at = uvec_me; uvec_at < uvec_ends[${BLOCK - 1}]; uvec_at += ${BLOCK}) {
      int uvec_k = 0;
      for (int uvec_step = ${BLOCK / 2}; uvec_step > 0; uvec_step /= 2) {
        if (uvec_ends[uvec_k + uvec_step - 1] <= uvec_at) uvec_k += uvec_step;
      }
      const long long uvec_i = uvec_at - (uvec_k > 0 ? uvec_ends[uvec_k - 1] : 0);
      UVEC_COPY(uvec_first + uvec_k, uvec_i);
    }
  }

  if (uvec_me == 0) {
    while (uvec_seen[1] < uvec_groups) {}
    __threadfence();
  }
  __syncthreads();
  long long uvec_chunk = blockIdx.x; // this block's next, counted from the start of the range at hand
  for (int uvec_list = 0; uvec_list < ${LISTS}; ++uvec_list) {
    const int uvec_listed = min((unsigned long long)uvec_seen[2 + uvec_list], ${LIST_ROOM}ull);
    for (int uvec_place = 0; uvec_place < uvec_listed; ++uvec_place) {
      const long long uvec_range = UVEC_ENTRY(uvec_list, uvec_place)[0], uvec_n = UVEC_ENTRY(uvec_list, uvec_place)[1];
      const long long uvec_chunks = (uvec_n + ${CHUNK - 1}) / ${CHUNK};
      for (; uvec_chunk < uvec_chunks; uvec_chunk += gridDim.x) {
        const long long uvec_end = min((uvec_chunk + 1) * ${CHUNK}, uvec_n);
        for (long long uvec_i = uvec_chunk * ${CHUNK} + uvec_me; uvec_i < uvec_end; uvec_i += ${BLOCK}) {
          UVEC_COPY(uvec_range, uvec_i);
        }
      }
      uvec_chunk -= uvec_chunks;
    }
  }
}`;
}
