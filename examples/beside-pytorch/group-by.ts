import assert from 'node:assert';
import { readFileSync } from 'node:fs';
import { type Float32, type Float64, type Int32, type Int64, tableFromIPC } from 'apache-arrow';
import { type Device, UVec } from 'uvec';
import { fromArrow, validFromArrow } from 'uvec/arrow';
import { lazy, scatter, scope, select, unique } from 'uvec/ops';

type Sales = { store: Int64; quantity: Int32; price: Float32 | Float64 };

export interface Totals {
  stores: bigint[];
  counts: number[];
  revenue: number[];
  highest: number[];
}

/**
 * Reads an Arrow IPC file of sales, and keeps the rows that have a positive quantity and a price.
 * It returns their stores in ascending order, with the count, the revenue and the highest price of each.
 */
export function groupBy(path: string, device: Device): Totals {
  const table = tableFromIPC<Sales>(readFileSync(path));
  const column = <Name extends keyof Sales>(name: Name) =>
    table.getChild(name) ?? assert.fail(`${path} has no column ${name}`);
  using store = fromArrow(column('store'), { device });
  using quantity = fromArrow(column('quantity'), { device, nulls: 0 });
  using price = fromArrow(column('price'), { device, nulls: 0 });
  using hasPrice = validFromArrow(column('price'), { device });

  return scope(() => {
    const keep = lazy({ quantity, hasPrice }, ({ quantity, hasPrice }) => quantity > 0 && hasPrice === 1);
    const [q, p] = [select(quantity, keep), select(price, keep)];
    // The ids are not dense, so each row's group is the place of its store among the distinct ones.
    const { values: stores, counts, inverse: group } = unique(select(store, keep), { inverse: true });

    using revenue = UVec.zeros('float64', stores.length, { device });
    using highest = UVec.full(price.dtype, stores.length, -Infinity, { device });
    scatter(
      revenue,
      group,
      lazy({ q, p }, ({ q, p }) => q * p),
      { reduce: 'add' },
    );
    scatter(highest, group, p, { reduce: 'max' });

    return {
      stores: [...stores.toTypedArray()],
      counts: [...counts.toTypedArray()],
      revenue: [...revenue.toTypedArray()],
      highest: [...highest.toTypedArray()],
    };
  });
}
