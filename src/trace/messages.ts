// What the library tells about its work, on node:diagnostics_channel and in a trace.

/** The call that the work was done for. */
export interface Cause {
  /** The name of the library's function or method, such as `'read'`. */
  access: string;
  /** Where it was called, as `file:line:column`. */
  site: string | undefined;
}

export interface VectorRange {
  /** A number that is the same in every thread, and is never used again. */
  vector: number;
  label: string | undefined;
  /** In bytes. */
  begin: number;
  end: number;
}

/** `uvec:copy`: a copy between two devices has been queued or made. */
export interface CopyMessage extends Cause, VectorRange {
  from: string;
  to: string;
  /** Less than the range, if it went in several `parts`. */
  bytes: number;
  parts: number;
  /** It brought a stale mirror up to date. Otherwise the call asked for it, as `copyTo` does. */
  lazy: boolean;
}

/** `uvec:wait`: a wait has ended, perhaps with an error. One of `synchronize` has no vector. */
export interface WaitMessage extends Cause, Partial<VectorRange> {
  reason: 'lease' | 'device' | 'copy lock';
  /** For a lease, who was in the way at first. */
  holder: string | undefined;
  blocking: boolean;
  ms: number;
}

/** `uvec:launch`: a kernel has been queued, or its `cpu` function has run. */
export interface LaunchMessage extends Cause {
  /** For the library's own work on a GPU, the same as `access`. */
  kernel: string;
  device: string;
  vectors: VectorRange[];
}

/** `uvec:evict`: a mirror has been freed. */
export interface EvictMessage extends Cause, VectorRange {
  device: string;
  /** To make room, and not because `evict` was called. */
  spilled: boolean;
}

export interface Messages {
  copy: CopyMessage;
  wait: WaitMessage;
  launch: LaunchMessage;
  evict: EvictMessage;
}
