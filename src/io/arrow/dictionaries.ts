// The codes of a column's chunks can be joined only if they mean the same in each.
import { type Data, util, type Vector } from 'apache-arrow';
import { fail } from '../../errors/error.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../../wait/steps.js';
import { isList } from './dtypes.js';

const dictionaryOf = (data: Data): Vector | undefined =>
  isList(data.type) ? dictionaryOf(data.children[0]) : data.dictionary;

function* beginsWith(longer: Vector, shorter: Vector, wait: Wait): Steps<boolean> {
  if (shorter.data.every((data, at) => data === longer.data[at])) return true;
  const entries = longer[Symbol.iterator]();
  let count = 0;
  for (const entry of shorter) {
    const other = entries.next().value;
    if (entry !== other && !util.createElementComparator(entry)(other)) return false;
    if (++count % 1024 === 0 && !wait.blocking && isTurnDue()) yield* yieldToEventLoop(wait);
  }
  return true;
}

/** A stream may extend its dictionary as it goes, so each has only to be the beginning of the longest. */
export function* checkOneDictionary(column: Vector, wait: Wait): Steps<void> {
  let [longest, rows]: [Vector | undefined, number] = [undefined, 0];
  for (const chunk of column.data) {
    const own = chunk.length > 0 ? dictionaryOf(chunk) : undefined;
    if (own && own !== longest) {
      const [longer, shorter]: Vector[] =
        longest && longest.length > own.length ? [longest, own] : [own, longest ?? own];
      if (!(yield* beginsWith(longer, shorter, wait)))
        fail(
          'DTYPE',
          `the chunk at row ${rows} has another dictionary than those before it, so their codes cannot be joined. Encode the whole column again, as with vectorFromArray([...column], column.type).`,
        );
      longest = longer;
    }
    rows += chunk.length;
  }
}
