// Compiles only if api.h agrees with NVIDIA's headers. Not part of the addon: `npm run check:driver` builds it.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <type_traits>

#include "api.h"

namespace cu = uvec::cu;

// NVIDIA's spelling of a type, in ours: enums are ints, and the structs are compared field by field below.
template <class T>
struct Ours {
  using type =
      std::conditional_t<std::is_enum_v<T> && sizeof(std::conditional_t<std::is_enum_v<T>, T, char>) == 4, int, T>;
};
template <class T>
using OursT = typename Ours<T>::type;
template <class T>
struct Ours<T*> : std::type_identity<OursT<T>*> {};
template <>
struct Ours<CUuuid> : std::type_identity<cu::Uuid> {};
template <>
struct Ours<const CUmemPoolProps> : std::type_identity<const cu::PoolProperties> {};
template <>
struct Ours<const CUmemAllocationProp> : std::type_identity<const cu::AllocationProperties> {};
template <>
struct Ours<const CUmemAccessDesc> : std::type_identity<const cu::AccessDescription> {};
template <>
struct Ours<const CUDA_KERNEL_NODE_PARAMS> : std::type_identity<const cu::KernelNodeParams> {};
template <>
struct Ours<const CUkernelNodeAttrValue> : std::type_identity<const cu::NodeAttribute> {};
template <class... Parameters>
struct Ours<CUresult(Parameters...)> : std::type_identity<cu::Result(OursT<Parameters>...)> {};

#define X(name, version, ...)                                                                         \
  static_assert(std::is_same_v<OursT<PFN_cu##name##_v##version>, decltype(cu::Driver::name)>, #name); \
  static_assert(std::is_same_v<OursT<decltype(&cu##name)>, decltype(cu::Driver::name)>, #name);
UVEC_DRIVER_FUNCTIONS(X)
#undef X

#define X(name, value, official) static_assert(cu::name == static_cast<int>(official), #official);
UVEC_DRIVER_CONSTANTS(X)
#undef X

static_assert(sizeof(cu::Uuid) == sizeof(CUuuid));
static_assert(offsetof(cu::AllocationProperties, handleTypes) == offsetof(CUmemAllocationProp, requestedHandleTypes));
static_assert(sizeof(cu::Location) == sizeof(CUmemLocation));
static_assert(offsetof(cu::Location, id) == offsetof(CUmemLocation, id));
static_assert(sizeof(cu::PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(cu::PoolProperties, allocationType) == offsetof(CUmemPoolProps, allocType));
static_assert(offsetof(cu::PoolProperties, location) == offsetof(CUmemPoolProps, location));
static_assert(sizeof(cu::AllocationProperties) == sizeof(CUmemAllocationProp));
static_assert(offsetof(cu::AllocationProperties, allocationType) == offsetof(CUmemAllocationProp, type));
static_assert(offsetof(cu::AllocationProperties, location) == offsetof(CUmemAllocationProp, location));
static_assert(sizeof(cu::AccessDescription) == sizeof(CUmemAccessDesc));
static_assert(offsetof(cu::AccessDescription, flags) == offsetof(CUmemAccessDesc, flags));
static_assert(sizeof(cu::KernelNodeParams) == sizeof(CUDA_KERNEL_NODE_PARAMS));
static_assert(offsetof(cu::KernelNodeParams, sharedBytes) == offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
static_assert(offsetof(cu::KernelNodeParams, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
static_assert(sizeof(cu::NodeAttribute) == sizeof(CUkernelNodeAttrValue));
