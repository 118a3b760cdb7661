// Running a batch of ranges. The device checks it and copies it in one go; this thread only learns the verdict.
import { perform } from '../coherence/acquire.js';
import { Claim, READ, toOperands } from '../coherence/claim.js';
import { busiestGpu } from '../coherence/extents.js';
import { whenFresh } from '../coherence/refresh.js';
import { FIRST_CUDA, HOST } from '../device/devices.js';
import { BUSY, DONE, native } from '../device/native.js';
import { type Steps, Wait } from '../device/steps.js';
import { fail, isError, UVecError } from '../errors/error.js';
import { copyToArray } from '../vector/arrays.js';
import type { Column } from './columns.js';
import { Workspace } from './workspace.js';

export interface RangeBatch {
  readonly columns: readonly [sources: Column, targets: Column, lengths: Column];
  /** Without them, the first two columns hold addresses. */
  readonly vectors: readonly [source: Claim, target: Claim] | readonly [];
  readonly elementBytes: number;
  readonly checkOverlap: boolean;
  readonly device: number | undefined;
}

// As in native/kernels/ranges.h.
const NO_RANGE = 2n ** 64n - 1n;
const VERDICT_TRIES = 8;

function countRanges({ columns }: RangeBatch): number {
  const { length } = columns[0];
  if (columns[1].length === length && columns[2].length === length) return length;
  const lengths = columns.map((column) => `${column.name} has ${column.length}`).join(', ');
  return fail('LENGTH', `${lengths}. Give each one entry for every range.`);
}

function checkApart({ columns, vectors }: RangeBatch, claims: readonly Claim[]): void {
  const target = vectors[1];
  for (let index = 0; index < columns.length; index++) {
    const { storage, begin, end } = claims[index];
    if (storage.id === target?.storage.id && begin < target.end && target.begin < end) {
      fail('ARGUMENT', `${columns[index].name} overlaps the target, so the copy could change it. Pass a clone.`);
    }
  }
}

/** The batch has been queued by now, so a refused download must not pass for a refused batch. */
function* readVerdict({ storage }: Workspace, wait: Wait): Steps<BigUint64Array> {
  const verdict = new BigUint64Array(2);
  for (let tries = 1; ; tries++) {
    try {
      yield* copyToArray(new Claim(storage, 0, verdict.byteLength, READ), wait, () => verdict);
      return verdict;
    } catch (cause) {
      if (!isError(cause, 'DRIVER') && !isError(cause, 'OUT_OF_MEMORY')) throw cause;
      if (tries < VERDICT_TRIES) continue;
      const detail = 'the ranges have been copied unless one is wrong, but the device does not tell which is the case.';
      throw new UVecError('ERR_UVEC_DRIVER', detail, { cause });
    }
  }
}

function* refuse(batch: RangeBatch, [outOfBounds, overlapping]: BigUint64Array, wait: Wait): Steps<never> {
  const index = Number(outOfBounds === NO_RANGE ? overlapping : outOfBounds);
  const entries: string[] = [];
  for (const column of batch.columns) entries.push(yield* column.describe(index, wait));
  const [source, target] = batch.vectors.map(({ bytes }) => bytes / batch.elementBytes);
  let fault = `is out of bounds, with ${source} elements in the source and ${target} in the target`;
  if (outOfBounds === NO_RANGE) fault = 'overlaps another in the target';
  else if (source === undefined) fault = 'is not in memory that the device can reach';
  return fail('RANGE', `range ${index} ${fault}: ${entries.join(', ')}. Nothing was copied.`);
}

export function* runRangeBatch(batch: RangeBatch, wait: Wait): Steps<void> {
  const { columns, vectors, elementBytes, checkOverlap } = batch;
  const { blocking } = wait;
  // A queued copy cannot be called back. So a call that may give up does its waiting first, and then sees it through.
  const patient = blocking ? Wait.BLOCKING : Wait.ASYNC;
  let workspace: Workspace | undefined;
  let clean = false;
  let drained: number | undefined;
  let count = countRanges(batch);
  try {
    const claims: Claim[] = [];
    for (let i = 0; i < columns.length; i++) claims.push(columns[i].claim ?? (yield* columns[i].copy(wait)));
    claims.push(...vectors);
    yield* perform(claims, batch.device, wait, () => {
      count = countRanges(batch);
      if (count === 0) return DONE;
      checkApart(batch, claims);
      const device = batch.device ?? busiestGpu(vectors) ?? HOST;
      const followsAddressesOnHost = vectors.length === 0 && device < FIRST_CUDA;
      if ((wait !== patient || followsAddressesOnHost) && drained !== device) {
        drained = device;
        if (native.blockOnQueued(device) === BUSY) return BUSY;
      }
      if (workspace?.device !== device) {
        workspace?.giveBack(false);
        workspace = Workspace.take(device);
      }
      if (!workspace) return BUSY;
      const { verdict, plans, uses } = workspace;
      const all = [verdict, plans].concat(claims);
      return whenFresh(claims, device, blocking, () => {
        const ready = wait === patient ? DONE : native.probe(device, toOperands(claims), claims.length);
        if (ready !== DONE) return ready;
        return native.copyRanges(
          device,
          toOperands(all),
          all.length,
          count,
          elementBytes,
          checkOverlap,
          uses,
          !blocking,
        );
      });
    });
    if (count === 0 || !workspace) return;
    const found = yield* readVerdict(workspace, patient);
    clean = found[0] === NO_RANGE && found[1] === NO_RANGE;
    if (!clean) yield* refuse(batch, found, wait);
  } finally {
    workspace?.giveBack(clean);
    for (const column of columns) column.dispose();
  }
}
