// Finds and checks the columns that a load asks for, in the bytes of an Arrow file or stream.
import { type Data, type DataType, makeData, Null, Vector } from 'apache-arrow';
import { isObject } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { type ArrayPart, valuesIn } from '../../run/joined-arrays.js';
import { Geometry } from '../../tensor/geometry.js';
import { isTurnDue } from '../../wait/steps.js';
import { type Loader, NamedValues } from '../loader.js';
import { type ArrowScalar, elementOf } from './dtypes.js';
import { partsOf } from './from-arrow.js';
import { type Admit, type Batch, storageOf } from './ipc/batch.js';
import { entriesOf } from './ipc/entries.js';
import { type Message, readContents } from './ipc/messages.js';
import type { Field } from './ipc/schema.js';

const vectorOf = (chunks: Data[], type: DataType): Vector =>
  new Vector(chunks.length > 0 ? chunks : [makeData({ type })]);
const hasNulls = ({ nullCount, children }: Data): boolean => nullCount > 0 || children.some(hasNulls);
const leafOf = (field: Field): Field => (field.children.length > 0 ? leafOf(field.children[0]) : field);

/** What a load is to give, all checked, before any vector is made. */
export interface Plan {
  readonly wanted: [name: string, ArrowScalar, ArrayPart[], length: number][];
  readonly masked: [name: string, Vector][];
  readonly dictionaries: NamedValues<(string | null)[]>;
  readonly rows: number;
}

export async function planColumns(
  loader: Loader,
  bytes: Buffer,
  nulls: unknown,
  valid: readonly string[],
): Promise<Plan> {
  let unpacked = 0;
  const admit: Admit = (count) => {
    unpacked += count;
    loader.checkKept(unpacked);
  };
  const [{ call }, contents] = [loader, readContents(bytes, admit)];
  const [batches, entries]: [Batch[], Message[]] = [[], []];
  for (const message of contents.messages) {
    if (message.dictionary) entries.push(message);
    else batches.push(message.batch);
    if (isTurnDue()) await call.letLoopTurn();
  }
  const chunksOf = async (chunkOf: (batch: Batch) => Data): Promise<Data[]> => {
    const chunks: Data[] = [];
    for (const batch of batches) if (chunks.push(chunkOf(batch)) && isTurnDue()) await call.letLoopTurn();
    return chunks;
  };
  const fields = new Map<string, Field | undefined>();
  for (const [name, field] of contents.fields) fields.set(name, fields.has(name) ? undefined : field);
  const fieldNamed = (name: string): Field => fields.get(name) ?? fail('ARGUMENT', 'two columns have that name.');
  const firstNames = contents.fields.slice(0, 5).map(([name]) => name);
  const fillers = new Map(isObject(nulls) ? Object.entries(nulls) : []);
  const rows = batches.reduce((sum, batch) => sum + batch.rows, 0);
  const plan: Plan = { wanted: [], masked: [], dictionaries: new NamedValues(), rows };

  for (const [name] of await loader.select(fields, firstNames, [...valid, ...fillers.keys()])) {
    await loader.aboutOptional(name, async () => {
      const field = fieldNamed(name);
      const [type, { dictionary }] = [storageOf(field), leafOf(field)];
      const chunks = await chunksOf((batch) => batch.data(field, type));
      const column = vectorOf(chunks, type);
      // One value for all columns has to suit only those that need it.
      const filler = isObject(nulls) ? fillers.get(name) : chunks.some(hasNulls) ? nulls : undefined;
      const [dtype, parts] = [elementOf(type), await call.run((wait) => partsOf(column, filler, wait, admit))];
      const length = parts.reduce((sum, part) => sum + valuesIn(part).length, 0);
      loader.admit({ dtype, geometry: new Geometry([length]) }, name);
      plan.wanted.push([name, dtype, parts, length]);
      if (dictionary) plan.dictionaries.set(name, await call.run((wait) => entriesOf(dictionary, entries, wait)));
    });
  }
  for (const name of new Set(valid)) {
    admit(rows);
    const chunks = await loader.about(name, () => chunksOf((batch) => batch.nulls(fieldNamed(name))));
    plan.masked.push([name, vectorOf(chunks, new Null())]);
  }
  loader.checkTotal();
  return plan;
}
