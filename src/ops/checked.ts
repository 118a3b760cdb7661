// Operations whose device has the last word: `gather` and `scatter` check their indices there, and `select` counts its
// rows. Their kernels write nothing if the verdict is bad, so one run reads and writes under the same leases.
import { isError } from '../errors/error.js';
import { READ } from '../lease/claim.js';
import { extentsOf } from '../residency/extents.js';
import { Geometry } from '../tensor/geometry.js';
import type { Region } from '../vector/region.js';
import type { Steps, Wait } from '../wait/steps.js';
import { type Executed, executeOn } from './execute.js';
import type { Operation } from './job.js';
import { claimOf, countOf, operandOf, type Result } from './operands.js';

export interface Checked {
  /** With `onlyChecks` it finds the verdict, and writes nothing. */
  operation(onlyChecks: boolean): Operation;
  /** Throws if the verdict is bad. */
  judge(executed: Executed): void;
}

export function* executeChecked(named: number | undefined, { operation, judge }: Checked, wait: Wait): Steps<Executed> {
  const writing = operation(false);
  // A call that gives up must have written nothing, so it does its waiting in a run that only checks.
  if (wait.mayGiveUp && writing.outs[0]) judge(yield* executeOn(named, { ...operation(true), onlyChecks: true }, wait));
  const executed = yield* executeOn(named, writing, wait);
  judge(executed);
  return executed;
}

/** A new result, of which `result` describes the first elements. */
export interface Computed {
  readonly executed: Executed;
  readonly result: Result;
}

/** Copies the result to `out`, or throws `changed` if an input has been written since the result was computed. */
function copying({ executed, result }: Computed, out: unknown, changed: unknown): Operation {
  const { job, made } = executed;
  const target = operandOf(out, 'out').region.held();
  return {
    name: job.operation.name,
    inputs: [{ region: made[0] as Region, geometry: new Geometry(result.shape) }, ...job.operation.inputs],
    outs: [out],
    admit([, ...claims]) {
      // The lease on `out` itself bumps the epoch of its vector once.
      const hasChanged = job.inputClaims.some(
        ({ epoch, storage }, at) => claims[at].epoch !== ((epoch + Number(storage.id === target.id)) | 0),
      );
      if (hasChanged) throw changed;
    },
    results: () => [result],
    plan(plan) {
      if (countOf(result.shape) > 0) plan.copy(plan.output(0), plan.input(0));
      return undefined;
    },
  };
}

const MOST_TRIES = 8;

/**
 * A checked run keeps what `out` holds if it refuses, so it fails with `error` where `out` is poisoned or lost. This then
 * computes the result first, and overwrites the part of `out` that `partFor` gives. Gives that part.
 */
export function* overwriteDamaged(
  error: unknown,
  out: unknown,
  compute: () => Steps<Computed>,
  partFor: (result: Result) => unknown,
  wait: Wait,
): Steps<unknown> {
  if (out === undefined || !(isError(error, 'POISONED') || isError(error, 'DEVICE_LOST'))) throw error;
  const extents = extentsOf(claimOf(operandOf(out, 'out'), READ).resolve());
  if (!extents.some(({ poisoned, valid }) => poisoned || valid === 0)) throw error;
  for (let tries = 1; ; tries++) {
    const computed = yield* compute();
    try {
      const part = partFor(computed.result);
      yield* executeOn(computed.executed.device, copying(computed, part, error), wait);
      return part;
    } catch (thrown) {
      if (thrown !== error || tries === MOST_TRIES) throw thrown;
    } finally {
      computed.executed.made[0]?.dispose();
    }
  }
}
