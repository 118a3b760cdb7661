// Holding a kernel's CUDA source against its params. The compiler does it, so no C is parsed here.
// The only text of the user's that goes into the checks are names, whose form has been checked.
import type { Layout } from '../types/layout.js';
import { isReadOnly, type Param } from './params.js';

// It stands before the user's source, whose macros could break it. Those of compilerOptions come earlier still, so every
// name here has the prefix.
const TRAITS = `namespace uvec_check {
enum uvec_sorts_of_type { uvec_signed = 1, uvec_unsigned = 2, uvec_float = 4, uvec_record = 8, uvec_pointer = 16, uvec_void = 32 };
template <class uvec_T> struct uvec_type { static constexpr int uvec_sort = uvec_record; };
template <class uvec_T> struct uvec_type<uvec_T*> { static constexpr int uvec_sort = uvec_pointer; };
template <class uvec_T> struct uvec_type<uvec_T* __restrict__> : uvec_type<uvec_T*> {};
#define UVEC_SORT(uvec_T, uvec_S) template <> struct uvec_type<uvec_T> { static constexpr int uvec_sort = uvec_S; };
UVEC_SORT(char, uvec_signed | uvec_unsigned) UVEC_SORT(signed char, uvec_signed) UVEC_SORT(short, uvec_signed)
UVEC_SORT(int, uvec_signed) UVEC_SORT(long, uvec_signed) UVEC_SORT(long long, uvec_signed)
UVEC_SORT(bool, uvec_unsigned) UVEC_SORT(unsigned char, uvec_unsigned) UVEC_SORT(unsigned short, uvec_unsigned)
UVEC_SORT(unsigned, uvec_unsigned) UVEC_SORT(unsigned long, uvec_unsigned) UVEC_SORT(unsigned long long, uvec_unsigned)
UVEC_SORT(float, uvec_float) UVEC_SORT(double, uvec_float) UVEC_SORT(void, uvec_void)
#undef UVEC_SORT
template <class uvec_T> struct uvec_bare { using uvec_is = uvec_T; static constexpr bool uvec_constant = false; };
template <class uvec_T> struct uvec_bare<const uvec_T> : uvec_bare<uvec_T> { static constexpr bool uvec_constant = true; };
template <class uvec_T> struct uvec_bare<volatile uvec_T> : uvec_bare<uvec_T> {};
template <class uvec_T> struct uvec_bare<const volatile uvec_T> : uvec_bare<const uvec_T> {};
template <class uvec_T> struct uvec_target : uvec_bare<void> {};
template <class uvec_T> struct uvec_target<uvec_T*> : uvec_bare<uvec_T> {};
template <class uvec_T> struct uvec_target<uvec_T* __restrict__> : uvec_bare<uvec_T> {};
template <class uvec_T> __device__ auto uvec_data(int) -> uvec_target<decltype(uvec_T::data)>;
template <class uvec_T> __device__ auto uvec_data(long) -> uvec_target<const void*>;

template <class uvec_T> __device__ constexpr bool uvec_is_value(int uvec_sorts, int uvec_size, int uvec_alignment) {
  constexpr int uvec_sort = uvec_type<uvec_T>::uvec_sort;
  if constexpr (uvec_sort == uvec_void) return false;
  else return (uvec_sort & uvec_sorts || (__is_enum(uvec_T) && uvec_sorts & 3)) && sizeof(uvec_T) == uvec_size && alignof(uvec_T) == uvec_alignment;
}
// A pointer may also be to void, or to a group of scalars such as float4.
template <class uvec_Target> __device__ constexpr bool uvec_points_to(int uvec_sorts, int uvec_size, bool uvec_constant) {
  using uvec_T = typename uvec_Target::uvec_is;
  constexpr int uvec_sort = uvec_type<uvec_T>::uvec_sort;
  if (uvec_constant && !uvec_Target::uvec_constant) return false;
  if constexpr (uvec_sort == uvec_void) return true;
  else if (uvec_sort == uvec_record && uvec_sorts != uvec_record) return sizeof(uvec_T) % uvec_size == 0;
  else return uvec_sort & uvec_sorts && sizeof(uvec_T) == uvec_size;
}
template <class uvec_T> __device__ constexpr bool uvec_is_pointer(int uvec_sorts, int uvec_size, bool uvec_constant) {
  return uvec_type<uvec_T>::uvec_sort == uvec_pointer && uvec_points_to<uvec_target<uvec_T>>(uvec_sorts, uvec_size, uvec_constant);
}
template <class uvec_T> __device__ constexpr bool uvec_is_span(int uvec_sorts, int uvec_size, bool uvec_constant) {
  return uvec_is_value<uvec_T>(uvec_record, 16, 8) && uvec_points_to<decltype(uvec_data<uvec_T>(0))>(uvec_sorts, uvec_size, uvec_constant);
}

template <class uvec_T> struct uvec_alignment_of { static constexpr int uvec_is = alignof(uvec_T); };
template <> struct uvec_alignment_of<void> { static constexpr int uvec_is = 1; };
template <class uvec_T> constexpr int uvec_pointer_alignment = uvec_alignment_of<typename uvec_target<uvec_T>::uvec_is>::uvec_is;
template <class uvec_T> constexpr int uvec_span_alignment = uvec_alignment_of<typename decltype(uvec_data<uvec_T>(0))::uvec_is>::uvec_is;
template <int... uvec_All> struct uvec_integers {};
template <class uvec_Integers> __global__ void uvec_facts() {}
template <int uvec_N, class... uvec_All> struct uvec_nth { using uvec_is = void; };
template <class uvec_First, class... uvec_Rest> struct uvec_nth<0, uvec_First, uvec_Rest...> { using uvec_is = uvec_First; };
template <int uvec_N, class uvec_First, class... uvec_Rest> struct uvec_nth<uvec_N, uvec_First, uvec_Rest...> : uvec_nth<uvec_N - 1, uvec_Rest...> {};
template <class uvec_F> struct uvec_signature;
template <class... uvec_All> struct uvec_signature<void (*)(uvec_All...)> {
  static constexpr int uvec_count = sizeof...(uvec_All);
  template <int uvec_N> using uvec_at = typename uvec_nth<uvec_N, uvec_All...>::uvec_is;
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

/** The compiler reports this kernel's mangled name, which spells out the alignment that each parameter's address needs. */
export const ALIGNMENTS_KERNEL = 'uvec_check::uvec_facts<uvec_alignments>';

function alignmentOf({ layout }: Param, index: number): string {
  return layout.target ? `uvec_check::uvec_${layout.kind}_alignment<uvec_kernel::uvec_at<${index}>>` : '0';
}

/** The source, with assertions that fail to compile unless the kernel's signature matches. */
export function withSignatureCheck(source: string, kernel: string, params: readonly Param[]): string {
  const definesIntegers = /\btypedef\b[^;{]*\bu?int\d+_t\s*[;,]|\busing\s+u?int\d+_t\b/.test(source);
  return [
    TRAITS,
    definesIntegers ? '' : '#include <uvec_integer_types.h>',
    '#line 1',
    source,
    '',
    '#line 1 "params"',
    `using uvec_kernel = uvec_check::uvec_signature<decltype(&::${kernel})>;`,
    `static_assert(uvec_kernel::uvec_count == ${params.length}, "by params, ${kernel} must have ${params.length} parameters");`,
    ...params.map((param, index) => assertion(kernel, param, index)),
    `using uvec_alignments = uvec_check::uvec_integers<${params.map(alignmentOf).join(', ')}>;`,
  ].join('\n');
}
