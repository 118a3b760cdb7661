// Running an operation. Its plan is made under the leases, when the lengths are settled, and all of its launches are
// queued in one call, so that it happens wholly or not at all.
import { inContext, isError } from '../errors/error.js';
import { Claim, OVERWRITE, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { type Busy, isBusy } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import { tryAllocate } from '../residency/new-storage.js';
import type { Outcome } from '../residency/refresh.js';
import { queueBuiltin } from '../run/builtin.js';
import { runOperation } from '../run/operation.js';
import { recorder } from '../run/recording.js';
import { copyToArray } from '../vector/arrays.js';
import { ownerOf } from '../vector/create.js';
import { onChosenDevice, type PlacedOptions } from '../vector/device-option.js';
import type { Region } from '../vector/region.js';
import { type Steps, Wait } from '../wait/steps.js';
import { Job, type Operation, type Settled } from './job.js';
import { countOf, type Result } from './operands.js';
import { recordJob } from './recorded.js';
import { wrapResult } from './results.js';

export interface Executed {
  readonly job: Job;
  readonly device: number;
  readonly results: readonly Result[];
  /** The owners of the results that are new. */
  readonly made: readonly (Region | undefined)[];
  /** What the operation's plan asked to wait for. */
  readonly found: bigint | undefined;
}

/** New results and temporary memory, which are kept from one attempt to the next if their sizes and device stay. */
class Allocations {
  readonly storages: (Storage | undefined)[] = [];
  #device: number | undefined;

  take(slot: number, device: number, bytes: number): Claim | Busy {
    if (device !== this.#device) this.dispose();
    this.#device = device;
    let storage = this.storages[slot];
    if (storage?.byteLength !== bytes) {
      storage?.dispose();
      this.storages[slot] = undefined;
      const made = tryAllocate({ device, byteLength: bytes, capacity: bytes });
      if (isBusy(made)) return made;
      storage = this.storages[slot] = made;
    }
    return new Claim(storage, 0, bytes, OVERWRITE);
  }

  /** The memory is freed when the queued work has ended. */
  dispose(): void {
    for (const storage of this.storages.splice(0)) storage?.dispose();
  }
}

function queue(job: Job, { plan, results }: Settled, allocations: Allocations, wait: Wait): Outcome {
  const operands = [...job.inputClaims];
  for (let at = 0; at < results.length; at++) {
    const { shape, layout } = results[at];
    const claim = job.outClaims[at] ?? allocations.take(at, plan.device, countOf(shape) * layout.size);
    if (isBusy(claim)) return claim;
    operands.push(claim);
  }
  if (plan.temporaryBytes > 0) {
    const claim = allocations.take(results.length, plan.device, plan.temporaryBytes);
    if (isBusy(claim)) return claim;
    operands.push(claim);
  }
  return queueBuiltin(operands, plan.launches, plan.device, wait);
}

/** Once the user's memory may have been written, the call no longer gives up. */
function* awaitFound(job: Job, { awaited }: Settled, temporary: Storage, wait: Wait): Steps<bigint> {
  const found = new BigUint64Array(1);
  const patient =
    job.outs.some(Boolean) && !job.operation.onlyChecks ? (wait.blocking ? Wait.BLOCKING : Wait.ASYNC) : wait;
  const begin = awaited?.begin as number;
  yield* copyToArray(new Claim(temporary, begin, begin + 8, READ), patient, () => found);
  return found[0];
}

export function* executeOn(named: number | undefined, operation: Operation, wait: Wait): Steps<Executed> {
  const job = new Job(operation);
  const { claims } = job;
  const allocations = new Allocations();
  let settled: Settled | undefined;
  try {
    yield* runOperation(claims, named, wait, () => {
      settled = job.settle(named ?? deviceOfData(claims));
      return queue(job, settled, allocations, wait);
    });
    const { plan, results, awaited } = settled as Settled;
    const { storages } = allocations;
    const found = awaited && (yield* awaitFound(job, settled as Settled, storages[results.length] as Storage, wait));
    const made = results.map(({ layout }, at) => storages[at] && ownerOf(storages[at], layout));
    storages.fill(undefined, 0, results.length);
    return { job, device: plan.device, results, made, found };
  } catch (error) {
    const bytes = isError(error, 'OUT_OF_MEMORY') ? settled?.plan.temporaryBytes : 0;
    throw bytes
      ? inContext(error, `${operation.name} needs ${bytes} bytes of temporary memory, beside its results`)
      : error;
  } finally {
    allocations.dispose();
  }
}

export function wrapAll(operation: Operation, { made, results }: Pick<Executed, 'made' | 'results'>): unknown[] {
  return results.map((result, at) => operation.outs[at] ?? wrapResult(made[at] as Region, result));
}

function* runOrRecord<R>(
  named: number | undefined,
  operation: Operation,
  wait: Wait,
  finish: (results: unknown[]) => R,
): Steps<R> {
  return finish(
    wrapAll(operation, recorder.calls ? recordJob(operation, named) : yield* executeOn(named, operation, wait)),
  );
}

/** For an operation that waits for nothing, and so can be recorded. Its options are checked. `finish` gets its results. */
export function execute<R>(
  operation: Operation,
  options: PlacedOptions,
  blocking: boolean,
  finish: (results: unknown[]) => R,
): Steps<R> {
  const wait = Wait.fromChecked(options, blocking);
  return onChosenDevice(options, wait, (named) => runOrRecord(named, operation, wait, finish));
}

export const first = ([result]: unknown[]): unknown => result;
