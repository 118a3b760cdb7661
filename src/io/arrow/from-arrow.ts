// From an Arrow column to a new vector.
import type { DataType, Vector } from 'apache-arrow';
import { isObject, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { optionNames } from '../../errors/options.js';
import type { TypedArray } from '../../types/dtypes.js';
import { checkSameType, elementLayout } from '../../types/elements.js';
import { type CreateOptions, from } from '../../vector/create.js';
import { append } from '../../vector/growth.js';
import type { Region } from '../../vector/region.js';
import { UVec } from '../../vector/uvec.js';
import {
  type AsyncWaitOptions,
  isTurnDue,
  run,
  runAsync,
  type Steps,
  Wait,
  type WaitOptions,
  yieldToEventLoop,
} from '../../wait/steps.js';
import { type ArrowElement, type ArrowScalar, elementOf } from './dtypes.js';
import { valuesOf } from './values.js';

export interface FromArrowOptions<T extends ArrowScalar = ArrowScalar>
  extends Pick<CreateOptions, 'device' | 'arena' | 'label' | 'keepOn'> {
  /** The type that the column must hold. Nothing is converted. */
  dtype?: T;
}

/** This avoids `instanceof`, since `require` and `import` each load their own copy of Arrow's classes. */
function checkColumn(column: Vector): void {
  if (isObject(column) && Array.isArray(column.data) && isObject(column.type)) return;
  fail('ARGUMENT', `the column must be an Arrow Vector, as from table.getChild(name), not ${show(column)}.`);
}

const OPTIONS = optionNames('dtype', 'arena', 'label', 'keepOn');

function* copyColumn(
  column: Vector,
  options: (FromArrowOptions & AsyncWaitOptions) | undefined,
  blocking: boolean,
): Steps<Region> {
  checkColumn(column);
  const wait = Wait.from(options, blocking, OPTIONS);
  const { dtype: wanted, arena, label, keepOn } = options ?? {};
  const dtype = elementOf(column.type);
  if (wanted !== undefined) checkSameType(elementLayout(dtype), elementLayout(wanted), 'the column');

  const parts: TypedArray[] = [];
  const listSizes: number[] = [];
  let rows = 0;
  for (const chunk of column.data) {
    if (chunk.length > 0) parts.push(yield* valuesOf(chunk, rows, listSizes, wait));
    rows += chunk.length;
    if (!blocking && isTurnDue()) yield* yieldToEventLoop(wait);
  }
  const capacity = parts.reduce((sum, { length }) => sum + length, 0);
  const [first = [], ...others] = parts;
  const region = yield* from(first, wait, { dtype, arena, label, keepOn, capacity });
  try {
    for (const part of others) {
      yield* yieldToEventLoop(wait);
      yield* append(region, part, wait);
    }
    return region;
  } catch (error) {
    region.dispose();
    throw error;
  }
}

/** Copies a column of numbers or booleans, or of lists of one length, row after row. It must have no nulls. */
export function fromArrow<A extends DataType, T extends ArrowElement<A> = ArrowElement<A>>(
  column: Vector<A>,
  options?: FromArrowOptions<T> & WaitOptions,
): UVec<T> {
  return new UVec(run(copyColumn(column, options, true)));
}

export async function fromArrowAsync<A extends DataType, T extends ArrowElement<A> = ArrowElement<A>>(
  column: Vector<A>,
  options?: FromArrowOptions<T> & AsyncWaitOptions,
): Promise<UVec<T>> {
  return new UVec(await runAsync(() => copyColumn(column, options, false)));
}
