import './rehearsal.js';

export { type BatchedCopy, type BatchedCopyDefinition, type BatchOptions, batchedCopy } from './copy/batched.js';
export type { Addresses, Descriptors } from './copy/columns.js';
export { type CopyPointersOptions, copyPointers, copyPointersAsync } from './copy/pointers.js';
export { type CopyRangesOptions, copyRanges, copyRangesAsync } from './copy/ranges.js';
export {
  type Device,
  type DeviceInfo,
  defaultDevice,
  devices,
  synchronize,
  synchronizeAsync,
} from './device/devices.js';
export { type DeviceLoss, type DeviceStatus, deviceStatus, init, onDeviceLost } from './device/status.js';
export { Stream, type StreamOptions } from './device/stream.js';
export { type ErrorCode, UVecError } from './errors/error.js';
export { Graph, type RunOptions, record } from './graph/graph.js';
export {
  type BuiltIns,
  fromBfloat16,
  fromFloat16,
  type HalfConversions,
  parallelFor,
  parallelMax,
  parallelMin,
  parallelSum,
  toBfloat16,
  toFloat16,
} from './kernel/built-ins.js';
export type { CheckOptions } from './kernel/code.js';
export type { CpuContext } from './kernel/cpu.js';
export type { Helpers } from './kernel/each-definition.js';
export type { EachArgs, ReadonlyRecordIn, RecordIn } from './kernel/each-types.js';
export { type Kernel, type KernelDefinition, kernel, type LaunchOptions } from './kernel/kernel.js';
export type { CpuArgs, KernelArgs, Params } from './kernel/params.js';
export { normal, random } from './kernel/random.js';
export { helper, type Uses } from './kernel/uses.js';
export type { ModeName as Mode } from './lease/claim.js';
export { type MemoryLimitOptions, setMemoryLimit, trim } from './memory/limits.js';
export { type MemoryStats, memoryStats } from './memory/stats.js';
export {
  copyTensor,
  copyTensorAsync,
  type ReadonlyTensor,
  Tensor,
  type TensorHandle,
  type TensorOptions,
} from './tensor/tensor.js';
export type { NestedValues } from './tensor/to-array.js';
export type { CopyMessage, EvictMessage, LaunchMessage, WaitMessage } from './trace/messages.js';
export { array, pointer, span, struct } from './types/define.js';
export type {
  ArrayType,
  DType,
  HostArray,
  Input,
  PointerType,
  ReadonlyHostArray,
  ReadonlyRecordArray,
  RecordArray,
  ScalarType,
  SpanType,
  StructType,
  Value,
} from './types/dtypes.js';
export { DevicePtr, DeviceSpan } from './types/pointers.js';
export { access, accessAsync, accessOn, accessOnAsync, type DeviceContext } from './vector/access.js';
export { Arena, type ArenaHandle, type ArenaOptions, type ArenaStats } from './vector/arena.js';
export type { CreateOptions } from './vector/create.js';
export type { VectorSummary } from './vector/display.js';
export type { ResizeOptions } from './vector/growth.js';
export type { Handle, ReadonlyHandle } from './vector/handles.js';
export type { Lease } from './vector/lease.js';
export type { Transfers } from './vector/residency.js';
export type { ReadonlyUVec } from './vector/uvec.js';
export { UVec } from './vector/uvec.js';
export type { WrapOptions } from './vector/wrap.js';
export type { AsyncWaitOptions, WaitOptions } from './wait/steps.js';
