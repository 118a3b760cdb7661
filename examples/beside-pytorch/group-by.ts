import { type Device, UVec } from 'uvec';
import { load } from 'uvec/arrow';
import { lazy, scatter, scope, select, unique } from 'uvec/ops';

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
export async function groupBy(path: string, device: Device): Promise<Totals> {
  using sales = await load(path, {
    device,
    names: ['store', 'quantity', 'price'],
    dtypes: { store: 'int64', quantity: 'int32', price: 'float64' },
    nulls: { quantity: 0, price: NaN },
  });
  const { store, quantity, price } = sales.columns;

  return scope(() => {
    const keep = lazy({ quantity, price }, ({ quantity, price }) => quantity > 0 && !Number.isNaN(price));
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
