// Running a batch of ranges, and saying what is wrong with one that the device has refused.
import { fail } from '../errors/error.js';
import { type Claim, overlap } from '../lease/claim.js';
import type { Submitted, Verdict } from '../run/command.js';
import { Plan } from '../run/plan.js';
import { submit } from '../run/submit.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { Column } from './columns.js';
import { planRanges } from './range-plan.js';

export interface RangeBatch {
  readonly columns: readonly [sources: Column, targets: Column, lengths: Column];
  /** Without them, the first two columns hold addresses. */
  readonly vectors: readonly [source: Claim, target: Claim] | readonly [];
  readonly elementBytes: number;
  readonly checkOverlap: boolean;
}

const NO_RANGE = 2n ** 64n - 1n;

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

function* refuse(batch: RangeBatch, [outOfBounds, overlapping]: Verdict, wait: Wait): Steps<never> {
  const index = Number(outOfBounds === NO_RANGE ? overlapping : outOfBounds);
  const entries: string[] = [];
  for (const column of batch.columns) entries.push(yield* column.describe(index, wait));
  const [source, target] = batch.vectors.map(({ bytes }) => bytes / batch.elementBytes);
  let fault = `is out of bounds, with ${source} elements in the source and ${target} in the target`;
  if (outOfBounds === NO_RANGE) fault = 'overlaps another in the target';
  else if (source === undefined) fault = 'is not in memory that the device can reach';
  return fail('RANGE', `range ${index} ${fault}: ${entries.join(', ')}. Nothing was copied.`);
}

const accepts = ({ verdict }: Submitted): boolean => verdict?.every((range) => range === NO_RANGE) ?? true;

export function* runRangeBatch(batch: RangeBatch, wait: Wait): Steps<void> {
  const { columns, vectors, elementBytes, checkOverlap } = batch;
  const claims: Claim[] = [];
  const plan = (device: number, onlyChecks: boolean): Plan => {
    const count = countRanges(batch);
    checkApart(batch, claims);
    const overlaps = vectors.length > 0 && overlap(claims[3], claims[4]);
    const key = [device, onlyChecks, count, elementBytes, checkOverlap, overlaps];
    for (const { bytes } of claims) key.push(bytes);
    return Plan.kept('ranges', key, claims, () =>
      planRanges(device, claims, { count, elementBytes, checkOverlap }, onlyChecks),
    );
  };
  countRanges(batch);
  try {
    for (const column of columns) claims.push(column.claim ?? (yield* column.copy(wait)));
    claims.push(...vectors);
    const effect = 'the ranges have been copied';
    const submitted = yield* submit({ claims, plan, followed: vectors, accepts, effect, refusesRecording: true }, wait);
    if (!accepts(submitted)) yield* refuse(batch, submitted.verdict as Verdict, wait);
  } finally {
    for (const column of columns) column.dispose();
  }
}
