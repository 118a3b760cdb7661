// The strings of a dictionary in an Arrow file or stream.
import { fail } from '../../../errors/error.js';
import { isTurnDue, type Steps, type Wait, yieldToEventLoop } from '../../../wait/steps.js';
import type { Message } from './messages.js';
import type { Field } from './schema.js';

/** A stream may send its dictionary again. The codes of all batches mean the same only if no entry changes by that. */
export function* entriesOf(
  { id, kind }: NonNullable<Field['dictionary']>,
  messages: readonly Message[],
  wait: Wait,
): Steps<(string | null)[]> {
  const place = { node: 0, buffer: 0, views: 0 };
  const field: Field = { kind, place, dtype: undefined, listSize: 0, children: [], dictionary: undefined };
  const entries: (string | null)[] = [];
  let code = 0;
  for (const { batch, dictionary } of messages) {
    if (dictionary?.id !== id) continue;
    if (!dictionary.isDelta) code = 0;
    for (const entry of batch.strings(field)) {
      if (code < entries.length && entries[code] !== entry)
        fail('DTYPE', "its batches have different dictionaries. Write it again, after pyarrow's unify_dictionaries().");
      entries[code++] = entry;
      if (code % 1024 === 0 && isTurnDue()) yield* yieldToEventLoop(wait);
    }
  }
  return entries;
}
