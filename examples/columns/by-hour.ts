// Filters a column of an Arrow table, and groups it by the hour of a column of timestamps.
import { DataType, type Table, type Vector } from 'apache-arrow';
import { type Device, UVec } from 'uvec';
import { fromArrow, validFromArrow } from 'uvec/arrow';
import { convert, lazy, map, scatter, scope, select } from 'uvec/ops';

export interface Query {
  /** The names of two columns. */
  time: string;
  value: string;
  /** Rows with a smaller value are left out, and so are those with a null in either column. */
  least: number;
}

/** Each has an entry for each hour of the day, in UTC. The mean of an hour without rows is NaN. */
export interface Hours {
  counts: Uint32Array;
  means: Float64Array;
}

function columnOf(table: Table, name: string, what: string, fits: (type: DataType) => boolean): Vector {
  const column = table.getChild(name);
  if (column && fits(column.type)) return column;
  const columns = table.schema.fields.map((field) => `${field.name} (${field.type})`).join(', ');
  throw new Error(`the table has no column '${name}' of ${what}. Its columns are ${columns}`);
}

export function meansByHour(table: Table, { time, value, least }: Query, device: Device): Hours {
  const times = columnOf(table, time, 'timestamps', DataType.isTimestamp);
  const values = columnOf(table, value, 'numbers', (type) => DataType.isFloat(type) || DataType.isInt(type));
  // Arrow numbers its units from seconds to nanoseconds.
  const hour = 3600n * 1000n ** BigInt(times.type.unit);

  const t = fromArrow(times, { device, dtype: 'int64', nulls: 0n });
  const given = fromArrow(values, { device, nulls: 0 });
  const [hasTime, hasValue] = [times, values].map((column) => validFromArrow(column, { device }));
  const [sums, counts] = [UVec.zeros('float64', 24, { device }), UVec.zeros('uint32', 24, { device })];
  try {
    return scope(() => {
      const x = convert(given, 'float64');
      const keep = map(
        { hasTime, hasValue, x, least },
        (row) => row.hasTime > 0 && row.hasValue > 0 && row.x >= row.least,
      );
      // The hours are never stored: each scatter computes them as it goes. A time before 1970 is negative.
      const hours = lazy(
        { t: select(t, keep), hour, day: 24n * hour },
        ({ t, hour, day }) => (t % day < 0n ? (t % day) + day : t % day) / hour,
      );
      scatter(sums, hours, select(x, keep), { reduce: 'add' });
      scatter(counts, hours, 1, { reduce: 'add' });
      const means = map({ sums, counts }, ({ sums, counts }) => sums / counts);
      return { counts: counts.toTypedArray(), means: means.toTypedArray() };
    });
  } finally {
    for (const vector of [t, given, hasTime, hasValue, sums, counts]) vector.dispose();
  }
}
