// Operations inside `record`. Their new results and the graph's temporary vector are made at once. Each run plans their
// lengths under its leases, from those of the whole vectors that the operation reads.
import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';
import { allocateNow, FittedScratch } from '../run/allocate.js';
import { recordBuiltin } from '../run/builtin.js';
import { type PlannedLengths, recordedDevice } from '../run/recording.js';
import { ownerOf } from '../vector/create.js';
import { fillNew, ZERO } from '../vector/fill.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import { run, Wait } from '../wait/steps.js';
import { Job, type Operation } from './job.js';
import { countOf, type Result } from './operands.js';

/** It is poisoned until the first run, and holds zeros in case somebody clears that poison. */
function unwrittenResult({ layout, shape }: Result, device: number): Region {
  const bytes = countOf(shape) * layout.size;
  const storage = allocateNow({ device, byteLength: bytes, capacity: bytes });
  try {
    run(fillNew(storage, ZERO, device, Wait.BLOCKING));
    native.residency.setPoisoned(storage.id, 0, bytes, true);
  } catch (error) {
    storage.dispose();
    throw error;
  }
  return ownerOf(storage, layout);
}

export function recordJob(
  operation: Operation,
  named: number | undefined,
): { results: readonly Result[]; made: (Region | undefined)[] } {
  const device = recordedDevice(named);
  const asRecorded = new Job(operation);
  for (const claim of asRecorded.claims) claim.resolve();
  const { plan, results } = asRecorded.settle(device);
  const made = results.map((result, at) => (operation.outs[at] ? undefined : unwrittenResult(result, device)));
  const job = new Job({
    ...operation,
    outs: made.map((region, at) => (region ? new UVec(region) : operation.outs[at])),
  });
  const scratch = new FittedScratch(plan.temporaryBytes);

  const fit = (lengths: PlannedLengths): void => {
    for (const [at, { shape, layout, isTensor }] of job.results().entries()) {
      const claim = made[at] && job.outClaims[at];
      if (!claim) continue;
      if (isTensor && shape.join() !== results[at].shape.join())
        fail(
          'LENGTH',
          `the tensor that ${operation.name} gave cannot take the shape [${shape.join(', ')}]. Record it again.`,
        );
      lengths.set(claim.storage.id, claim.resolve(countOf(shape) * layout.size).end);
    }
    scratch.fit(lengths, job.settle(device).plan.temporaryBytes);
  };
  const fitted = made.flatMap((region) => (region ? { storage: region.held(), elementBytes: region.layout.size } : []));
  recordBuiltin([...job.claims, scratch.claim], () => job.settle(device).plan.launches, named, {
    fitted: [...fitted, scratch],
    fit,
    dispose: () => scratch.storage.dispose(),
  });
  return { results, made };
}
