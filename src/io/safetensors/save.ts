// From vectors and tensors to a safetensors file.
import { checkEntries, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { optionNames } from '../../errors/options.js';
import type { ScalarType } from '../../types/dtypes.js';
import type { AsyncWaitOptions } from '../../wait/steps.js';
import type { FileCall } from '../file-call.js';
import type { Parts } from '../parts.js';
import type { SavedValue } from '../saved-value.js';
import { namedValues, type Savable, type SaveTarget, saveTo } from '../saver.js';
import { codeOf } from './dtypes.js';
import { formatHeader, type MetadataEntries } from './header.js';
import { type Entry, METADATA, type Metadata } from './listing.js';

export interface SaveOptions extends AsyncWaitOptions {
  metadata?: Readonly<Metadata>;
}

function checkMetadata(metadata: unknown): MetadataEntries | undefined {
  if (metadata === undefined) return undefined;
  const entries = checkEntries(metadata, 'metadata', "{ format: 'pt' }");
  if (!entries.every(([key, text]) => key.isWellFormed() && typeof text === 'string' && text.isWellFormed()))
    fail('ARGUMENT', `metadata must be an object of strings in valid Unicode, not ${show(metadata)}.`);
  return entries as MetadataEntries;
}

async function* encode(values: readonly SavedValue[], metadata: MetadataEntries | undefined, call: FileCall): Parts {
  // With the widest elements first, every tensor is aligned for readers that map the file.
  const ordered = values.toSorted((a, b) => b.layout.size - a.layout.size);
  let end = 0;
  const entries = ordered.map(({ name, layout, shape, bytes }): [string, Entry] => {
    end += bytes;
    return [name, { dtype: codeOf(layout), shape, data_offsets: [end - bytes, end] }];
  });
  yield await formatHeader(entries, metadata, call);
  for (const value of ordered) yield* value.ranges(call);
}

/** Writes all the values as they are at one moment. A file is replaced atomically, and a stream is ended. */
export function save(
  target: SaveTarget,
  values: Readonly<Record<string, Savable<ScalarType>>>,
  options?: SaveOptions,
): Promise<void> {
  return saveTo(target, options, optionNames('metadata'), () => {
    const [named, metadata] = [namedValues(values), checkMetadata(options?.metadata)];
    for (const value of named) {
      if (value.name === METADATA) fail('ARGUMENT', `${METADATA} cannot be a tensor's name. Use the metadata option.`);
      value.about(() => codeOf(value.layout));
    }
    return { values: named, encode: (call) => encode(named, metadata, call) };
  });
}
