// The part of the CUDA 12.0 driver API that uvec uses, declared here because cuda.h may not be installed.
// check_declarations.cc holds these against the real header. Both libcuda and the emulator fill the table.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmod_st;
struct CUfunc_st;
struct CUmemPoolHandle_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUgraphExec_st;
struct CUlinkState_st;

namespace uvec::cu {

using Result = int;
using Device = int;
using Address = unsigned long long;
using MemoryHandle = unsigned long long;
using Context = CUctx_st*;
using Stream = CUstream_st*;
using Event = CUevent_st*;
using Module = CUmod_st*;
using Function = CUfunc_st*;
using Pool = CUmemPoolHandle_st*;
using Graph = CUgraph_st*;
using GraphNode = CUgraphNode_st*;
using GraphExec = CUgraphExec_st*;
using Link = CUlinkState_st*;

// X(our name, value, NVIDIA's name)
#define UVEC_DRIVER_CONSTANTS(X)                                                                 \
  X(kSuccess, 0, CUDA_SUCCESS)                                                                   \
  X(kInvalidValue, 1, CUDA_ERROR_INVALID_VALUE)                                                  \
  X(kOutOfMemory, 2, CUDA_ERROR_OUT_OF_MEMORY)                                                   \
  X(kDeinitialized, 4, CUDA_ERROR_DEINITIALIZED)                                                 \
  X(kNoDevice, 100, CUDA_ERROR_NO_DEVICE)                                                        \
  X(kInvalidContext, 201, CUDA_ERROR_INVALID_CONTEXT)                                            \
  X(kEccError, 214, CUDA_ERROR_ECC_UNCORRECTABLE)                                                \
  X(kOperatingSystem, 304, CUDA_ERROR_OPERATING_SYSTEM)                                          \
  X(kInvalidHandle, 400, CUDA_ERROR_INVALID_HANDLE)                                              \
  X(kNotFound, 500, CUDA_ERROR_NOT_FOUND)                                                        \
  X(kNotReady, 600, CUDA_ERROR_NOT_READY)                                                        \
  X(kIllegalAddress, 700, CUDA_ERROR_ILLEGAL_ADDRESS)                                            \
  X(kOutOfResources, 701, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)                                    \
  X(kLaunchTimeout, 702, CUDA_ERROR_LAUNCH_TIMEOUT)                                              \
  X(kContextDestroyed, 709, CUDA_ERROR_CONTEXT_IS_DESTROYED)                                     \
  X(kAssert, 710, CUDA_ERROR_ASSERT)                                                             \
  X(kAlreadyRegistered, 712, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)                          \
  X(kNotRegistered, 713, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)                                  \
  X(kStackError, 714, CUDA_ERROR_HARDWARE_STACK_ERROR)                                           \
  X(kLaunchFailed, 719, CUDA_ERROR_LAUNCH_FAILED)                                                \
  X(kCooperativeTooLarge, 720, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)                          \
  X(kCaptureUnsupported, 900, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)                             \
  X(kCaptureGlobal, 0, CU_STREAM_CAPTURE_MODE_GLOBAL)                                            \
  X(kCaptureRelaxed, 2, CU_STREAM_CAPTURE_MODE_RELAXED)                                          \
  X(kNotCapturing, 0, CU_STREAM_CAPTURE_STATUS_NONE)                                             \
  X(kCapturing, 1, CU_STREAM_CAPTURE_STATUS_ACTIVE)                                              \
  X(kBlockSharedBytes, 97, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)                \
  X(kComputeMajor, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                             \
  X(kComputeMinor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                             \
  X(kMultiprocessors, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)                              \
  X(kPoolsSupported, 115, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)                            \
  X(kVirtualMemorySupported, 102, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)       \
  X(kDescriptorsSupported, 103, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) \
  X(kGranularityMinimum, 0, CU_MEM_ALLOC_GRANULARITY_MINIMUM)                                    \
  X(kStreamNonBlocking, 1, CU_STREAM_NON_BLOCKING)                                               \
  X(kEventDisableTiming, 2, CU_EVENT_DISABLE_TIMING)                                             \
  X(kRegisterPortable, 1, CU_MEMHOSTREGISTER_PORTABLE)                                           \
  X(kRegisterDeviceMap, 2, CU_MEMHOSTREGISTER_DEVICEMAP)                                         \
  X(kAllocationPinned, 1, CU_MEM_ALLOCATION_TYPE_PINNED)                                         \
  X(kLocationDevice, 1, CU_MEM_LOCATION_TYPE_DEVICE)                                             \
  X(kHandleDescriptor, 1, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)                              \
  X(kAccessRead, 1, CU_MEM_ACCESS_FLAGS_PROT_READ)                                               \
  X(kAccessReadWrite, 3, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)                                     \
  X(kPoolReleaseThreshold, 4, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)                                 \
  X(kPoolReservedBytes, 5, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)                                 \
  X(kFunctionMaxThreads, 0, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)                             \
  X(kFunctionMaxDynamicShared, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)               \
  X(kNodeCooperative, 2, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)                                        \
  X(kJitInputPtx, 1, CU_JIT_INPUT_PTX)                                                           \
  X(kJitErrorLog, 5, CU_JIT_ERROR_LOG_BUFFER)                                                    \
  X(kJitErrorLogSize, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)

#define X(name, value, official) constexpr int name = value;
UVEC_DRIVER_CONSTANTS(X)
#undef X

struct Uuid {
  char bytes[16];
};

struct Location {
  int type;
  int id;
};

struct PoolProperties {
  int allocationType;
  int handleTypes;
  Location location;
  void* securityAttributes;
  unsigned char reserved[64];
};

struct AllocationProperties {
  int allocationType;
  int handleTypes;
  Location location;
  void* securityAttributes;
  unsigned char flags[8];
};

struct AccessDescription {
  Location location;
  int flags;
};

struct KernelNodeParams {
  Function function;
  unsigned grid[3], block[3], sharedBytes;
  void** parameters;
  void* unused[3];
};

struct alignas(8) NodeAttribute {
  int value;
  char unused[60];
};

// X(name without "cu", version of the signature, parameters)
#define UVEC_DRIVER_FUNCTIONS(X)                                                                                   \
  X(Init, 2000, unsigned)                                                                                          \
  X(GetErrorName, 6000, Result, const char**)                                                                      \
  X(DriverGetVersion, 2020, int*)                                                                                  \
  X(DeviceGetCount, 2000, int*)                                                                                    \
  X(DeviceGet, 2000, Device*, int)                                                                                 \
  X(DeviceGetName, 2000, char*, int, Device)                                                                       \
  X(DeviceGetUuid, 11040, Uuid*, Device)                                                                           \
  X(DeviceTotalMem, 3020, size_t*, Device)                                                                         \
  X(DeviceGetAttribute, 2000, int*, int, Device)                                                                   \
  X(DeviceCanAccessPeer, 4000, int*, Device, Device)                                                               \
  X(DevicePrimaryCtxRetain, 7000, Context*, Device)                                                                \
  X(CtxSetCurrent, 4000, Context)                                                                                  \
  X(CtxGetCurrent, 4000, Context*)                                                                                 \
  X(ThreadExchangeStreamCaptureMode, 10010, int*)                                                                  \
  X(StreamIsCapturing, 10000, Stream, int*)                                                                        \
  X(StreamCreateWithPriority, 5050, Stream*, unsigned, int)                                                        \
  X(StreamWaitEvent, 3020, Stream, Event, unsigned)                                                                \
  X(StreamSynchronize, 2000, Stream)                                                                               \
  X(EventCreate, 2000, Event*, unsigned)                                                                           \
  X(EventRecord, 2000, Event, Stream)                                                                              \
  X(EventQuery, 2000, Event)                                                                                       \
  X(MemGetInfo, 3020, size_t*, size_t*)                                                                            \
  X(MemAlloc, 3020, Address*, size_t)                                                                              \
  X(MemFree, 3020, Address)                                                                                        \
  X(MemPoolCreate, 11020, Pool*, const PoolProperties*)                                                            \
  X(MemPoolSetAttribute, 11020, Pool, int, void*)                                                                  \
  X(MemPoolGetAttribute, 11020, Pool, int, void*)                                                                  \
  X(MemPoolSetAccess, 11020, Pool, const AccessDescription*, size_t)                                               \
  X(MemPoolTrimTo, 11020, Pool, size_t)                                                                            \
  X(MemAllocFromPoolAsync, 11020, Address*, size_t, Pool, Stream)                                                  \
  X(MemFreeAsync, 11020, Address, Stream)                                                                          \
  X(MemGetAllocationGranularity, 10020, size_t*, const AllocationProperties*, int)                                 \
  X(MemAddressReserve, 10020, Address*, size_t, size_t, Address, unsigned long long)                               \
  X(MemAddressFree, 10020, Address, size_t)                                                                        \
  X(MemCreate, 10020, MemoryHandle*, size_t, const AllocationProperties*, unsigned long long)                      \
  X(MemRelease, 10020, MemoryHandle)                                                                               \
  X(MemMap, 10020, Address, size_t, size_t, MemoryHandle, unsigned long long)                                      \
  X(MemUnmap, 10020, Address, size_t)                                                                              \
  X(MemSetAccess, 10020, Address, size_t, const AccessDescription*, size_t)                                        \
  X(MemExportToShareableHandle, 10020, void*, MemoryHandle, int, unsigned long long)                               \
  X(MemImportFromShareableHandle, 10020, MemoryHandle*, void*, int)                                                \
  X(MemsetD8Async, 3020, Address, unsigned char, size_t, Stream)                                                   \
  X(MemHostRegister, 6050, void*, size_t, unsigned)                                                                \
  X(MemHostGetDevicePointer, 3020, Address*, void*, unsigned)                                                      \
  X(MemHostUnregister, 4000, void*)                                                                                \
  X(MemcpyHtoDAsync, 3020, Address, const void*, size_t, Stream)                                                   \
  X(MemcpyDtoHAsync, 3020, void*, Address, size_t, Stream)                                                         \
  X(MemcpyDtoDAsync, 3020, Address, Address, size_t, Stream)                                                       \
  X(MemcpyPeerAsync, 4000, Address, Context, Address, Context, size_t, Stream)                                     \
  X(LinkCreate, 6050, unsigned, int*, void**, Link*)                                                               \
  X(LinkAddData, 6050, Link, int, void*, size_t, const char*, unsigned, int*, void**)                              \
  X(LinkComplete, 5050, Link, void**, size_t*)                                                                     \
  X(LinkDestroy, 5050, Link)                                                                                       \
  X(ModuleLoadDataEx, 2010, Module*, const void*, unsigned, int*, void**)                                          \
  X(ModuleUnload, 2000, Module)                                                                                    \
  X(ModuleGetFunction, 2000, Function*, Module, const char*)                                                       \
  X(FuncGetAttribute, 2020, int*, int, Function)                                                                   \
  X(FuncSetAttribute, 9000, Function, int, int)                                                                    \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050, int*, Function, int, size_t)                                  \
  X(LaunchCooperativeKernel, 9000, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Stream, void**)                                                                                                \
  X(GraphCreate, 10000, Graph*, unsigned)                                                                          \
  X(GraphDestroy, 10000, Graph)                                                                                    \
  X(GraphAddKernelNode, 12000, GraphNode*, Graph, const GraphNode*, size_t, const KernelNodeParams*)               \
  X(GraphKernelNodeSetAttribute, 11000, GraphNode, int, const NodeAttribute*)                                      \
  X(GraphInstantiateWithFlags, 11040, GraphExec*, Graph, unsigned long long)                                       \
  X(GraphExecKernelNodeSetParams, 12000, GraphExec, GraphNode, const KernelNodeParams*)                            \
  X(GraphExecDestroy, 10000, GraphExec)                                                                            \
  X(GraphLaunch, 10000, GraphExec, Stream)                                                                         \
  X(LaunchKernel, 4000, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,    \
    void**, void**)

struct Driver {
#define X(name, version, ...) Result (*name)(__VA_ARGS__);
  UVEC_DRIVER_FUNCTIONS(X)
#undef X
};

// Errors after which the context is spoilt for the whole process.
constexpr bool isFatal(Result result) {
  // These are younger than CUDA 12.0, or not named by every cuda.h, so they are not in the table above.
  constexpr Result kContained = 226, kTensorMemoryLeak = 721, kMpsClientTerminated = 810, kExternalDevice = 911;
  return result == kDeinitialized || result == kEccError || result == kIllegalAddress || result == kLaunchTimeout ||
         result == kContextDestroyed || result == kAssert || (result >= kStackError && result <= kLaunchFailed) ||
         result == kContained || result == kTensorMemoryLeak || result == kMpsClientTerminated ||
         result == kExternalDevice;
}

}  // namespace uvec::cu
