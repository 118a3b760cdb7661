// The columns of an Arrow file, and where each has its nodes and buffers in a batch. The slots are those of Schema.fbs.
import { fail } from '../../../errors/error.js';
import { type ArrowScalar, FLOATS } from '../dtypes.js';
import { type FlatTable, malformed } from './flat-table.js';

/** Each type's buffers, in the order of the types' codes, which begin at 1. Views and unions have further ones. */
const BUFFERS = {
  ...{
    Null: 0,
    Int: 2,
    Float: 2,
    Binary: 3,
    Utf8: 3,
    Bool: 2,
    Decimal: 2,
    Date: 2,
    Time: 2,
    Timestamp: 2,
    Interval: 2,
  },
  ...{ List: 2, Struct: 1, Union: 1, FixedSizeBinary: 2, FixedSizeList: 1, Map: 2, Duration: 2, LargeBinary: 3 },
  ...{ LargeUtf8: 3, LargeList: 2, RunEndEncoded: 0, BinaryView: 2, Utf8View: 2, ListView: 3, LargeListView: 3 },
};

export type Kind = keyof typeof BUFFERS;

const KINDS = Object.keys(BUFFERS) as Kind[];
const MOST_DEPTH = 64;
/** Before this version of the metadata, a union had a bitmap of nulls. */
const V5 = 4;

/** How many nodes, buffers and arrays of views come before a field in a batch. */
export interface Place {
  node: number;
  buffer: number;
  views: number;
}

export interface Field {
  readonly kind: Kind;
  readonly place: Readonly<Place>;
  /** The type of its numbers, if it has some. */
  readonly dtype: ArrowScalar | undefined;
  readonly listSize: number;
  readonly children: readonly Field[];
  /** The field then holds codes, and `kind` is that of the entries. */
  readonly dictionary: { readonly id: number; readonly kind: Kind } | undefined;
}

function integerType(bits: number, isSigned: boolean): ArrowScalar {
  if (![8, 16, 32, 64].includes(bits)) malformed(`it has integers of ${bits} bits`);
  return `${isSigned ? '' : 'u'}int${bits as 8}`;
}

function dtypeOf(kind: Kind, type: FlatTable | undefined): ArrowScalar | undefined {
  if (kind === 'Int') return type ? integerType(type.number(0, 4), type.number(1, 1) !== 0) : 'int32';
  if (kind === 'Float') return FLOATS[type?.number(0, 2) ?? 0];
  if (kind === 'Date') return type?.number(0, 2, 1) === 0 ? 'int32' : 'int64';
  if (kind === 'Time') return integerType(type?.number(1, 4, 32) ?? 32, true);
  return kind === 'Timestamp' || kind === 'Duration' ? 'int64' : undefined;
}

/** `bytes` is the size of the metadata. It bounds the work, also where tables point to the same ones again and again. */
export function readSchema(schema: FlatTable, version: number, bytes: number): [name: string, Field][] {
  if (schema.number(0, 2) !== 0) fail('DTYPE', 'it is big-endian. Write it again on a little-endian machine.');
  const next: Place = { node: 0, buffer: 0, views: 0 };
  let left = bytes;
  function spend(count: number): void {
    left -= count;
    if (left < 0) malformed('its schema repeats itself');
  }
  function readField(table: FlatTable, depth: number): Field {
    if (depth > MOST_DEPTH) fail('LIMIT', `its types are nested more than ${MOST_DEPTH} deep.`);
    const [code, encoding, place] = [table.number(2, 1), table.table(4), { ...next }];
    const stored = KINDS[code - 1] ?? malformed(`its schema has the unknown type ${code}`);
    const [kind, type] = encoding ? (['Int', encoding.table(1)] as const) : [stored, table.table(3)];
    next.node++;
    next.buffer += BUFFERS[kind] + (kind === 'Union' ? Number(type?.number(0, 2) === 1) + Number(version < V5) : 0);
    next.views += Number(kind === 'BinaryView' || kind === 'Utf8View');
    const children = encoding ? [] : table.tables(5);
    spend(4 * children.length);
    return {
      ...{ kind, place, dtype: dtypeOf(kind, type), listSize: (kind === 'FixedSizeList' && type?.number(0, 4)) || 0 },
      children: children.map((child) => readField(child, depth + 1)),
      dictionary: encoding && { id: encoding.number(0, 8), kind: stored },
    };
  }
  return schema.tables(1).map((table) => {
    const name = table.bytes(0);
    spend(name.length);
    return [name.toString(), readField(table, 0)];
  });
}
