// Holding a kernel's code against its params. For CUDA source the compiler does it, so no C is parsed here.
// The only text of the user's that goes into the checks are names, which are C identifiers.
import { fail } from '../errors/error.js';
import type { Layout } from '../types/layout.js';
import { isReadOnly, type Param } from './params.js';

// It stands before the user's source, whose macros could break it.
const TRAITS = `namespace uvec_check {
enum uvec_sort { uvec_signed = 1, uvec_unsigned = 2, uvec_float = 4, uvec_record = 8, uvec_pointer = 16, uvec_void = 32 };
template <class T> struct type { static constexpr int sort = uvec_record; };
template <class T> struct type<T*> { static constexpr int sort = uvec_pointer; };
template <class T> struct type<T* __restrict__> : type<T*> {};
#define UVEC_SORT(T, S) template <> struct type<T> { static constexpr int sort = S; };
UVEC_SORT(char, uvec_signed | uvec_unsigned) UVEC_SORT(signed char, uvec_signed) UVEC_SORT(short, uvec_signed)
UVEC_SORT(int, uvec_signed) UVEC_SORT(long, uvec_signed) UVEC_SORT(long long, uvec_signed)
UVEC_SORT(bool, uvec_unsigned) UVEC_SORT(unsigned char, uvec_unsigned) UVEC_SORT(unsigned short, uvec_unsigned)
UVEC_SORT(unsigned, uvec_unsigned) UVEC_SORT(unsigned long, uvec_unsigned) UVEC_SORT(unsigned long long, uvec_unsigned)
UVEC_SORT(float, uvec_float) UVEC_SORT(double, uvec_float) UVEC_SORT(void, uvec_void)
#undef UVEC_SORT
template <class T> struct bare { using is = T; static constexpr bool constant = false; };
template <class T> struct bare<const T> : bare<T> { static constexpr bool constant = true; };
template <class T> struct bare<volatile T> : bare<T> {};
template <class T> struct bare<const volatile T> : bare<const T> {};
template <class T> struct target : bare<void> {};
template <class T> struct target<T*> : bare<T> {};
template <class T> struct target<T* __restrict__> : bare<T> {};
template <class T> __device__ auto data(int) -> target<decltype(T::data)>;
template <class T> __device__ auto data(long) -> target<const void*>;

template <class T> __device__ constexpr bool uvec_is_value(int sorts, int size, int alignment) {
  constexpr int sort = type<T>::sort;
  if constexpr (sort == uvec_void) return false;
  else return (sort & sorts || (__is_enum(T) && sorts & 3)) && sizeof(T) == size && alignof(T) == alignment;
}
// A pointer may also be to void, or to a group of scalars such as float4.
template <class Target> __device__ constexpr bool points_to(int sorts, int size, bool constant) {
  using T = typename Target::is;
  constexpr int sort = type<T>::sort;
  if (constant && !Target::constant) return false;
  if constexpr (sort == uvec_void) return true;
  else if (sort == uvec_record && sorts != uvec_record) return sizeof(T) % size == 0;
  else return sort & sorts && sizeof(T) == size;
}
template <class T> __device__ constexpr bool uvec_is_pointer(int sorts, int size, bool constant) {
  return type<T>::sort == uvec_pointer && points_to<target<T>>(sorts, size, constant);
}
template <class T> __device__ constexpr bool uvec_is_span(int sorts, int size, bool constant) {
  return uvec_is_value<T>(uvec_record, 16, 8) && points_to<decltype(data<T>(0))>(sorts, size, constant);
}

template <int N, class... All> struct nth { using is = void; };
template <class First, class... Rest> struct nth<0, First, Rest...> { using is = First; };
template <int N, class First, class... Rest> struct nth<N, First, Rest...> : nth<N - 1, Rest...> {};
template <class F> struct uvec_signature;
template <class... All> struct uvec_signature<void (*)(All...)> {
  static constexpr int uvec_count = sizeof...(All);
  template <int N> using uvec_at = typename nth<N, All...>::is;
};
}
`;

const SORTS: Record<Layout['kind'], number> = {
  signed: 1,
  unsigned: 2,
  float: 4,
  half: 2 | 8, // its bits, or __half and the like
  record: 8,
  span: 8,
  pointer: 16,
};

function assertion(kernel: string, param: Param, index: number): string {
  const { name, layout } = param;
  const type = `uvec_kernel::uvec_at<${index}>`;
  const element = layout.target as Layout;
  const constant = isReadOnly(param);
  const [test, wanted] = element
    ? [
        `uvec_is_${layout.kind}<${type}>(${SORTS[element.kind]}, ${element.size}, ${constant})`,
        `a ${layout.kind === 'span' ? 'struct of a length after a ' : ''}${constant ? 'const ' : ''}pointer to ${element.name}`,
      ]
    : [`uvec_is_value<${type}>(${SORTS[layout.kind]}, ${layout.size}, ${layout.alignment})`, layout.name];
  return `static_assert(uvec_check::${test}, "by params, parameter ${index + 1} of ${kernel}, ${name}, must be ${wanted}");`;
}

/** The source, with assertions that fail to compile unless the kernel's signature matches. */
export function withSignatureCheck(source: string, kernel: string, params: readonly Param[]): string {
  const definesIntegers = /\b(typedef\b[^;]*\b|using\s+)u?int\d+_t\b/.test(source);
  return [
    TRAITS,
    definesIntegers ? '' : '#include <stdint.h>',
    '#line 1',
    source,
    '',
    '#line 1 "params"',
    `using uvec_kernel = uvec_check::uvec_signature<decltype(&::${kernel})>;`,
    `static_assert(uvec_kernel::uvec_count == ${params.length}, "by params, ${kernel} must have ${params.length} parameters");`,
    ...params.map((param, index) => assertion(kernel, param, index)),
  ].join('\n');
}

/** PTX keeps only the size of each parameter. A wrong one would make the kernel read another's bytes. */
export function checkPtxSignature(ptx: string, kernel: string, params: readonly Param[]): void {
  const code = ptx.replace(/\/\/.*|\/\*[\s\S]*?\*\//g, '');
  const list = new RegExp(`\\.entry\\s+${kernel}\\s*\\(([^)]*)\\)`).exec(code)?.[1];
  if (list === undefined) return; // the driver reports a kernel that is missing
  const sizes = list
    .split(',')
    .filter((declaration) => declaration.trim() !== '')
    .map((declaration) => {
      const bits = Number(/\.[bsuf](\d+)\b/.exec(declaration)?.[1]);
      return (bits / 8) * Number(/\[(\d+)\]/.exec(declaration)?.[1] ?? 1);
    });
  const wanted = params.map(({ layout }) => layout.size);
  if (sizes.join() === wanted.join()) return;
  fail('COMPILE', `the parameters of ${kernel} take [${sizes}] bytes in its PTX, but [${wanted}] by params.`);
}
