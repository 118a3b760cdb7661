// The messages between a publisher and a borrower, and their limits. docs/internals/ipc-protocol.md describes them.
import { deviceName, deviceNumber, FIRST_CUDA } from '../device/devices.js';
import { statusOf } from '../device/status.js';
import { isObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { MODE_NAMES, type ModeName } from '../lease/claim.js';
import { native } from '../native/calls.js';
import type { DType } from '../types/dtypes.js';
import { retryWhileBusy } from '../wait/blockers.js';
import type { Steps, Wait } from '../wait/steps.js';

export const VERSION = 1;

export const MOST_REQUEST_BYTES = 4096;
/** One `unwritten` request has at most this many bounds, so that it fits in MOST_REQUEST_BYTES. */
export const MOST_BOUNDS = 200;
export const MOST_REPLY_BYTES = 8 * 2 ** 20;
export const MOST_NAMES = 4096;
export const MOST_CONNECTIONS = 1024;
/** Requests that are still waiting count as loans too. */
export const MOST_LOANS = 16_384;
const MOST_LOANS_OF_A_PEER = 1024;
const LONGEST_NAME = 256;
const MOST_PATH_BYTES = 107;

export interface BorrowRequest {
  type: 'borrow';
  name: string;
  mode: ModeName;
  device: string;
  begin?: number | undefined;
  end?: number | undefined;
  timeoutMs?: number | undefined;
}

/**
 * As Loan::Ending in native/operations/loan.h. `unused` also takes back a request that is still waiting. What has been
 * reported as unwritten stays as it was with `done`, and is poisoned with `closed`.
 */
export const OUTCOMES = ['unused', 'done', 'closed', 'aborted'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export type Request =
  | { type: 'hello'; version: number }
  | { type: 'list' }
  | BorrowRequest
  /** `bounds` has the begin and the end of each range, in bytes from the start of that loan. */
  | { type: 'unwritten'; loan: number; bounds: number[] }
  | { type: 'release'; outcome: Outcome };

/** In elements, from the start of the loan. */
export interface TensorLayout {
  shape: readonly number[];
  strides: readonly number[];
  offset: number;
}

export interface Grant {
  /** As the publisher holds it. A tensor with gaps is lent for `write` when `overwrite` is asked for. */
  mode?: ModeName;
  dtype: DType;
  elementBytes: number;
  length: number;
  /** 0 for an empty loan. */
  memory: number;
  /** The range in that memory, in bytes. */
  begin: number;
  end: number;
  tensor?: TensorLayout | undefined;
}

export interface Listing {
  name: string;
  dtype: DType;
  length: number;
  shape: readonly number[];
  writable: boolean;
}

export type Reply =
  | { type: 'ok'; id: number; value?: unknown }
  | { type: 'error'; id: number; message: string }
  | { type: 'memory'; memory: number; bytes: number; device?: string }
  | { type: 'gone'; memory: number };

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
const isCountOrAbsent = (value: unknown): boolean => value === undefined || isCount(value);

export function isRequest(message: unknown): message is Request & { id: number } {
  if (!isObject(message) || !isCount(message.id)) return false;
  switch (message.type) {
    case 'hello':
      return isCount(message.version);
    case 'list':
      return true;
    case 'borrow': {
      const { name, mode, device, begin, end, timeoutMs = 0 } = message;
      const isWait = typeof timeoutMs === 'number' && timeoutMs >= 0;
      const areNames = typeof name === 'string' && typeof device === 'string' && MODE_NAMES.includes(mode as ModeName);
      return isWait && areNames && isCountOrAbsent(begin) && isCountOrAbsent(end);
    }
    case 'unwritten': {
      const { loan, bounds } = message;
      return isCount(loan) && Array.isArray(bounds) && bounds.length % 2 === 0 && bounds.every(isCount);
    }
    case 'release':
      return OUTCOMES.includes(message.outcome as Outcome);
    default:
      return false;
  }
}

export function checkLoansOfPeer(count: number): void {
  if (count >= MOST_LOANS_OF_A_PEER)
    fail('LIMIT', `a connection has at most ${MOST_LOANS_OF_A_PEER} loans and requests. Release some.`);
}

export function checkName(name: unknown): string {
  if (typeof name !== 'string') fail('ARGUMENT', `a name must be a string, not ${show(name)}.`);
  if (name.length > LONGEST_NAME)
    fail('ARGUMENT', `a name has at most ${LONGEST_NAME} characters, not ${name.length}.`);
  return name;
}

export function checkPath(path: unknown): string {
  if (typeof path !== 'string' || path === '' || path.includes('\0'))
    fail('ARGUMENT', `the path must name a socket file, such as '/run/app/vectors.sock', not ${show(path)}.`);
  const bytes = Buffer.byteLength(path);
  if (bytes > MOST_PATH_BYTES)
    fail('ARGUMENT', `a socket's path has at most ${MOST_PATH_BYTES} bytes, and this has ${bytes}. Use a shorter one.`);
  return path;
}

// Processes may number their GPUs differently, so the messages name those by their UUIDs.
const uuids = new Map<number, string>();

/** It blocks until the driver has started. */
function knownUuids(): Map<number, string> {
  if (uuids.size === 0) for (const { device, uuid } of native.devices.gpus()) uuids.set(device, `gpu:${uuid}`);
  return uuids;
}

export function learnUuidsIfStarted(): void {
  if (statusOf(FIRST_CUDA) === 'ready') knownUuids();
}

/** The device must have started, or looking its UUID up would block. */
export function toWireDevice(device: number): string {
  return device < FIRST_CUDA ? deviceName(device) : (knownUuids().get(device) as string);
}

/** Lets `fromWireDevice` answer without blocking. */
export function* startDriverFor(name: string, wait: Wait): Steps<void> {
  if (name.startsWith('gpu:') && uuids.size === 0 && statusOf(FIRST_CUDA) === 'idle')
    yield* retryWhileBusy(wait, () => native.devices.startDriver());
}

export function fromWireDevice(name: string): number {
  if (!name.startsWith('gpu:')) return deviceNumber(name);
  for (const [device, uuid] of knownUuids()) if (uuid === name) return device;
  return fail('DEVICE', 'the publisher does not see that GPU. Check its CUDA_VISIBLE_DEVICES.');
}
