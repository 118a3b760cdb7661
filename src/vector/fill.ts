// Setting every element of a range to one value.
import { Claim, type Operand, OVERWRITE } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, type Status } from '../native/calls.js';
import { BLOCK_THREADS, FillParams } from '../native/generated/kernels.js';
import { encodeStruct, writeCount } from '../native/struct.js';
import { runWithoutLease } from '../run/operation.js';
import { builtinKernel } from '../run/packet.js';
import { bytesOf, PATTERN_BYTES, Plan, patternOf, stridingBlocks } from '../run/plan.js';
import { PreparedLaunch } from '../run/prepared-launch.js';
import { submit } from '../run/submit.js';
import { encode } from '../types/layout.js';
import { FINISHED, type Steps, type Wait } from '../wait/steps.js';
import type { Region } from './region.js';

/** The pattern that is the zero of any type. */
export const ZERO: Uint8Array = new Uint8Array(PATTERN_BYTES);

const grid = { grid: [1], block: [BLOCK_THREADS] };
const prepared = new PreparedLaunch(
  { kernel: builtinKernel('fill'), ...grid, ...encodeStruct(FillParams, { target: { operand: 0, begin: 0, end: 1 } }) },
  [OVERWRITE],
  0,
  1,
);
const { args, packet } = prepared;
const [targetAt, patternAt] = ['target', 'pattern'].map((name) => FillParams.fields.get(name)?.offset as number);
const pattern = new Uint8Array(args.buffer, args.byteOffset + patternAt, PATTERN_BYTES);

/** Fits the prepared launch to a range. With `resizes`, the vector then ends where the range does. */
function fitTo(target: Operand, resizes = false): Operand[] {
  grid.grid[0] = stridingBlocks(bytesOf(target) / PATTERN_BYTES);
  packet.setGrid(grid);
  packet.setLength(0, resizes ? target.storage.id : 0, target.end);
  writeCount(args, targetAt + 8, bytesOf(target));
  return [target];
}

/** A step that repeats the bytes of a pattern, in a range that is leased or private. */
export function queueFill(to: Operand, bytes: Uint8Array, device: number, blocking: boolean, resizes = false): Status {
  pattern.set(bytes);
  prepared.setWork(device, fitTo(to, resizes), blocking);
  return packet.send();
}

function* submitFill(target: Claim, element: Uint8Array, wait: Wait): Steps<void> {
  const claims = [target];
  const plan = (device: number): Plan => {
    const made = new Plan(device, claims);
    made.fill(made.whole(0), element);
    return made;
  };
  const repeated = patternOf(element);
  const direct = (device: number): Status | undefined =>
    repeated && target.bytes > 0 ? queueFill(target, repeated, device, wait.blocking) : undefined;
  yield* submit({ claims, plan, direct }, wait);
}

/** Fills new storage, which no other thread knows and which so needs no lease. */
export function fillNew(storage: Storage, element: Uint8Array, device: number, wait: Wait): Steps<void> {
  const target = new Claim(storage, 0, storage.byteLength, OVERWRITE);
  const repeated = element === ZERO ? ZERO : patternOf(element);
  if (!repeated) return submitFill(target, element, wait.on(device));
  return runWithoutLease(wait, () => (target.bytes > 0 ? queueFill(target, repeated, device, wait.blocking) : DONE));
}

/** The shortcut, for a number. Writing one runs none of the user's code, so the pattern can be shared. */
function tryShortcut(region: Region, value: unknown, wait: Wait): boolean {
  const { layout } = region;
  const isNumber = typeof layout.dtype === 'string' && typeof value !== 'object';
  const lease = isNumber && region.writable ? region.cachedLease() : undefined;
  if (!lease) return false;
  layout.write(args, patternAt, value);
  for (let at = layout.size; at < PATTERN_BYTES; at++) pattern[at] = pattern[at - layout.size];
  return prepared.submit([lease], wait, () => fitTo(lease));
}

export function fill(region: Region, value: unknown, wait: Wait): Steps<void> {
  if (tryShortcut(region, value, wait)) return FINISHED;
  return submitFill(region.claim(OVERWRITE), encode(region.layout, value), wait);
}
