// `gather` and `select` leave `out` as it is if their verdict is bad, so they need its contents. This is their way into
// an `out` that is poisoned or lost.
import { isError } from '../errors/error.js';
import { READ } from '../lease/claim.js';
import { extentsOf } from '../residency/extents.js';
import { planFlatCopy } from '../run/copy-plan.js';
import { Geometry } from '../tensor/geometry.js';
import type { Region } from '../vector/region.js';
import type { Steps, Wait } from '../wait/steps.js';
import { execute, type Operation, type Ran, resultOf } from './execute.js';
import { claimOf, elementsOf, operandOf, type Result } from './operands.js';

/** A run that gave a new result, of which `result` describes the first elements. */
export type Computed = Ran & { readonly result: Result };

/** Copies the result to `out`, or throws `changed` if an input has been written since the result was computed. */
function copying({ operation, made, claims: before, result }: Computed, out: unknown, changed: unknown): Operation {
  const target = operandOf(out, 'out').region.held();
  return {
    name: operation.name,
    inputs: [elementsOf(made[0] as Region, new Geometry(result.shape)), ...operation.inputs],
    outs: [out],
    results(_, __, [, ...claims]) {
      // The lease on `out` itself bumps the epoch of its vector once.
      const hasChanged = before.some(
        ({ epoch, storage }, at) => claims[at].epoch !== ((epoch + Number(storage.id === target.id)) | 0),
      );
      if (hasChanged) throw changed;
      return [result];
    },
    plan: (plan) => planFlatCopy(plan, plan.output(0), plan.input(0)),
  };
}

const MOST_TRIES = 8;

/** After `error`, it computes the result first, and then overwrites the part of `out` that `partFor` gives. */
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
      return yield* execute(copying(computed, part, error), wait.on(computed.plan.device), resultOf);
    } catch (thrown) {
      if (thrown !== error || tries === MOST_TRIES) throw thrown;
    } finally {
      computed.made[0]?.dispose();
    }
  }
}
