// Running a batch of ranges. The device checks it and copies it in one go; this thread only learns the verdict.

import { FIRST_CUDA, HOST } from '../device/devices.js';
import { fail, isError, UVecError } from '../errors/error.js';
import { Claim, overlap, READ, toOperands } from '../lease/claim.js';
import { DONE, isBusy, native } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import { copyToArray } from '../vector/arrays.js';
import { type Steps, Wait } from '../wait/steps.js';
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
    if (target && overlap(claims[index], target)) {
      fail('ARGUMENT', `${columns[index].name} overlaps the target, so the copy could change it. Pass a clone.`);
    }
  }
}

/** The batch has been queued by now. So a failed download is retried, lest the caller think that nothing was copied. */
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

/** One pass of a device over the batch. */
interface BatchAttempt {
  readonly checkOnly: boolean;
  /** Equal for two passes if both saw the same descriptors and lengths, on the same device. */
  readonly inputs: string;
}

class BatchRun {
  workspace: Workspace | undefined;
  readonly #batch: RangeBatch;
  readonly #claims: readonly Claim[];
  readonly #wait: Wait;
  #drained: number | undefined;

  constructor(batch: RangeBatch, claims: readonly Claim[], wait: Wait) {
    this.#batch = batch;
    this.#claims = claims;
    this.#wait = wait;
  }

  /** Undefined if there are no ranges. `checkFirst` applies only where a GPU does the work. */
  *queue(checkFirst: boolean): Steps<BatchAttempt | undefined> {
    const batch = this.#batch;
    const claims = this.#claims;
    const { vectors, elementBytes, checkOverlap } = batch;
    const { blocking } = this.#wait;
    let attempt: BatchAttempt | undefined;
    yield* runOperation(claims, batch.device, this.#wait, () => {
      const count = countRanges(batch);
      attempt = undefined;
      if (count === 0) return DONE;
      checkApart(batch, claims);
      const device = batch.device ?? deviceOfData(vectors);
      const followsAddressesOnHost = vectors.length === 0 && device < FIRST_CUDA;
      if (followsAddressesOnHost && this.#drained !== device) {
        this.#drained = device;
        const status = native.devices.blockOnQueued(device);
        if (status !== DONE) return status;
      }
      if (this.workspace?.device !== device) {
        this.workspace?.giveBack(false);
        this.workspace = undefined;
        const taken = Workspace.take(device);
        if (isBusy(taken)) return taken;
        this.workspace = taken;
      }
      const { verdict, plans, uses } = this.workspace;
      const checkOnly = checkFirst && device !== HOST && !followsAddressesOnHost;
      const operands = checkOnly
        ? claims.map(({ storage, begin, end }) => new Claim(storage, begin, end, READ))
        : claims;
      const all = [verdict, plans].concat(operands);
      const seen = (claim: Claim, index: number): string =>
        `${claim.bytes} ${index < batch.columns.length && claim.epoch}`;
      attempt = { checkOnly, inputs: this.#wait.mayGiveUp ? `${device} ${claims.map(seen)}` : '' };
      return whenFresh(claims, device, blocking, () =>
        native.operations.copyRanges(
          device,
          toOperands(all),
          all.length,
          count,
          elementBytes,
          checkOverlap,
          checkOnly,
          uses,
          !blocking,
        ),
      );
    });
    return attempt;
  }

  *checkVerdict(wait: Wait): Steps<void> {
    const found = yield* readVerdict(this.workspace as Workspace, wait);
    if (found[0] !== NO_RANGE || found[1] !== NO_RANGE) yield* refuse(this.#batch, found, this.#wait);
  }
}

export function* runRangeBatch(batch: RangeBatch, wait: Wait): Steps<void> {
  const { columns, vectors } = batch;
  let run: BatchRun | undefined;
  let clean = false;
  countRanges(batch);
  try {
    const claims: Claim[] = [];
    for (let i = 0; i < columns.length; i++) claims.push(columns[i].claim ?? (yield* columns[i].copy(wait)));
    claims.push(...vectors);
    run = new BatchRun(batch, claims, wait);
    // A queued copy cannot be called back. So a call that may give up first waits for a pass that only checks. The
    // verdict of the pass that copies is then known, unless the descriptors have changed in between.
    let attempt = yield* run.queue(wait.mayGiveUp);
    let approved: string | undefined;
    if (attempt?.checkOnly) {
      yield* run.checkVerdict(wait);
      approved = attempt.inputs;
      (run.workspace as Workspace).uses = 0;
      attempt = yield* run.queue(false);
    }
    if (!attempt) return;
    if (attempt.inputs !== approved) yield* run.checkVerdict(wait.blocking ? Wait.BLOCKING : Wait.ASYNC);
    clean = true;
  } finally {
    run?.workspace?.giveBack(clean);
    for (const column of columns) column.dispose();
  }
}
