// Operations inside `record`. Their new results and the graph's temporary vector are made at once, and are fitted to
// the lengths of whole vectors before each run.
import { deviceName } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { Claim, OVERWRITE, TO_LENGTH } from '../lease/claim.js';
import { allocateNow, recordedScratch } from '../run/allocate.js';
import { recordBuiltin } from '../run/builtin.js';
import { type RecordedCall, recordedDevice } from '../run/recording.js';
import { elementLayout } from '../types/elements.js';
import { ownerOf } from '../vector/create.js';
import { resize } from '../vector/growth.js';
import { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import { Job, type Operation } from './job.js';
import { countOf, type Result } from './operands.js';

export function recordJob(
  operation: Operation,
  named: number | undefined,
): { results: readonly Result[]; made: (Region | undefined)[] } {
  const device = recordedDevice(named);
  const resolved = (job: Job, planned?: Map<number, number>): Job => {
    for (const claim of [...job.inputClaims, ...job.outClaims]) {
      if (claim?.resolve().followsLength) claim.end = planned?.get(claim.storage.id) ?? claim.end;
    }
    return job;
  };
  const { plan, results } = resolved(new Job(operation)).settle(device);
  const made = results.map(({ layout, shape }, at) => {
    const bytes = countOf(shape) * layout.size;
    return operation.outs[at]
      ? undefined
      : ownerOf(allocateNow({ device, byteLength: bytes, capacity: bytes }), layout);
  });
  const job = resolved(
    new Job({ ...operation, outs: made.map((region, at) => (region ? new UVec(region) : operation.outs[at])) }),
  );
  const scratch = new Region(recordedScratch(plan.temporaryBytes), elementLayout('uint8'), 0, TO_LENGTH, true);
  // A call that needs no temporary memory now may need some later, and must not have it copied in.
  const temporary = new Claim(scratch.held(), 0, TO_LENGTH, OVERWRITE);
  const claims = [...job.inputClaims, ...(job.outClaims as Claim[]), temporary];

  // The graph's own claims belong to its runs, so lengths are looked up through others.
  const probe = new Job(operation);
  const lengths = (planned?: Map<number, number>): string =>
    [...resolved(probe, planned).inputClaims, ...probe.outClaims].map((claim) => claim?.bytes).join();
  let fittedTo: string | undefined = lengths();
  const fit: RecordedCall['fit'] = (planned) => {
    const now = lengths(planned);
    if (now === fittedTo) return undefined;
    const wanted = probe.settle(device);
    for (const [at, { shape, layout, isTensor }] of wanted.results.entries()) {
      if (made[at] && isTensor && shape.join() !== results[at].shape.join())
        fail(
          'LENGTH',
          `the tensor that ${operation.name} gave cannot take the shape [${shape.join(', ')}]. Record it again.`,
        );
      if (made[at]) planned.set(made[at].held().id, countOf(shape) * layout.size);
    }
    return function* (wait) {
      fittedTo = undefined;
      const options = { ...wait.options, device: deviceName(device) };
      for (const [at, region] of made.entries()) {
        const length = countOf(wanted.results[at].shape);
        if (region && region.length !== length) yield* resize(region, length, options, wait.blocking);
      }
      const bytes = wanted.plan.temporaryBytes;
      if (bytes > scratch.length)
        yield* resize(
          scratch,
          bytes + Math.ceil(bytes / 8),
          { ...options, preserve: false, zero: false },
          wait.blocking,
        );
      fittedTo = now;
    };
  };

  const launches = () => {
    const settled = job.settle(device).plan;
    if (settled.temporaryBytes > temporary.bytes)
      fail('LENGTH', `a source of ${operation.name} changed its length while the graph was starting. Run it again.`);
    return settled.launches;
  };
  recordBuiltin(claims, launches, named, () => scratch.held().dispose(), fit);
  return { results, made };
}
