// What uvec's side makes of a case.
import type { Device, UVec } from 'uvec';

/** The case's inputs and arguments by name, and what any work may need. */
// biome-ignore lint/suspicious/noExplicitAny: they arrive as JSON, and each work knows its own.
export type Given = Record<string, any> & {
  /** It has any scalar type, and may be a tensor. */
  x: UVec<'float32'>;
  device: Device;
  /** Gives a path in a folder that lasts as long as the case. */
  pathOf(name: string): string;
};

/** A job has the forms that its area's interfaces call. What they return is freed as part of each run. */
export interface Job {
  run?(): unknown;
  runAsync?(): Promise<unknown>;
  /** What to check, if that is neither the input `out` nor what a run has returned. */
  result?(returned: never): unknown;
  /** Whether a run has ended when it returns, so that there is no device to wait for. */
  isComplete?: boolean;
  close?(): unknown;
}

export type Works = Record<string, (given: Given) => Job | Promise<Job>>;
