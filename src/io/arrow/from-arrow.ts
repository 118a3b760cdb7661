// From an Arrow column to a new vector.
import { DataType, type Vector } from 'apache-arrow';
import { isObject, show } from '../../errors/checks.js';
import { fail, inContext } from '../../errors/error.js';
import { optionNames } from '../../errors/options.js';
import type { ArrayPart } from '../../run/joined-arrays.js';
import type { Input } from '../../types/dtypes.js';
import { checkSameType, elementLayout } from '../../types/elements.js';
import { type CreateOptions, from, fromParts, toUserArray } from '../../vector/create.js';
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
import { checkOneDictionary } from './dictionaries.js';
import { type ArrowElement, type ArrowScalar, elementOf, itemOf } from './dtypes.js';
import { type ColumnState, plainValuesOf, validityOf, valuesOf, withNullsFilled } from './values.js';

export type ValidFromArrowOptions = Pick<CreateOptions, 'device' | 'arena' | 'label' | 'keepOn'>;

export interface FromArrowOptions<T extends ArrowScalar = ArrowScalar> extends ValidFromArrowOptions {
  /** What each null becomes. Without this, a null is refused. */
  nulls?: Input<NoInfer<T>> | ('uint8' extends T ? boolean : never);
  /** The type that the column must hold. Nothing is converted. */
  dtype?: T;
}

/** This avoids `instanceof`, since `require` and `import` each load their own copy of Arrow's classes. */
function checkColumn(column: Vector): void {
  if (isObject(column) && Array.isArray(column.data) && isObject(column.type)) return;
  fail('ARGUMENT', `the column must be an Arrow Vector, as from table.getChild(name), not ${show(column)}.`);
}

const VALID_OPTIONS = optionNames('arena', 'label', 'keepOn');
const OPTIONS = optionNames(...VALID_OPTIONS, 'dtype', 'nulls');

/** `nulls` as an array holds it, which for `float16` is its bits. */
function* fillerOf(nulls: unknown, type: DataType, wait: Wait): Steps<ColumnState['filler']> {
  if (nulls === undefined) return undefined;
  const value = typeof nulls === 'boolean' && DataType.isBool(itemOf(type)) ? Number(nulls) : nulls;
  try {
    return (yield* toUserArray([value], elementLayout(elementOf(type)), wait)).memory[0];
  } catch (error) {
    throw inContext(error, 'the option nulls');
  }
}

/** The values of each chunk. `nulls` is the option. */
export function* partsOf(column: Vector, nulls: unknown, wait: Wait, admit?: ColumnState['admit']): Steps<ArrayPart[]> {
  if (DataType.isDictionary(itemOf(column.type))) yield* checkOneDictionary(column, wait);
  const state: ColumnState = { filler: yield* fillerOf(nulls, column.type, wait), lists: [], admit };
  const parts: (ArrayPart | undefined)[] = [];
  // A chunk whose lists are all null has to wait for a later one to show how long they are.
  for (const isLastPass of [false, true]) {
    let rows = 0;
    for (const [at, chunk] of column.data.entries()) {
      if (chunk.length > 0)
        parts[at] ??=
          plainValuesOf(chunk) ??
          withNullsFilled(chunk, state) ??
          (yield* valuesOf(chunk, rows, state, isLastPass, wait));
      rows += chunk.length;
      if (!wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
    }
  }
  return parts.filter((part) => part !== undefined);
}

function* copyColumn(
  column: Vector,
  options: (FromArrowOptions & AsyncWaitOptions) | undefined,
  blocking: boolean,
): Steps<Region> {
  checkColumn(column);
  const wait = Wait.from(options, blocking, OPTIONS);
  const { dtype: wanted, nulls, arena, label, keepOn } = options ?? {};
  const dtype = elementOf(column.type);
  if (wanted !== undefined) checkSameType(elementLayout(dtype), elementLayout(wanted), 'the column');
  const parts = yield* partsOf(column, nulls, wait);
  return yield* fromParts(parts, elementLayout(dtype), wait, { arena, label, keepOn });
}

function* copyValidity(
  column: Vector,
  options: (ValidFromArrowOptions & AsyncWaitOptions) | undefined,
  blocking: boolean,
): Steps<Region> {
  checkColumn(column);
  const wait = Wait.from(options, blocking, VALID_OPTIONS);
  return yield* from(yield* validityOf(column, wait), wait, options);
}

/** Copies a column of numbers, booleans, times or dictionary codes, or of lists of one length, row after row. */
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

/** A mask with 1 for each row that is not null. The column may have any type. */
export function validFromArrow(column: Vector, options?: ValidFromArrowOptions & WaitOptions): UVec<'uint8'> {
  return new UVec(run(copyValidity(column, options, true)));
}

export async function validFromArrowAsync(
  column: Vector,
  options?: ValidFromArrowOptions & AsyncWaitOptions,
): Promise<UVec<'uint8'>> {
  return new UVec(await runAsync(() => copyValidity(column, options, false)));
}
