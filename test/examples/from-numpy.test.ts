// Runs each row of the table in docs/tasks/compute.md in uvec and in NumPy.
import { readFileSync } from 'node:fs';
import { Tensor, UVec } from 'uvec';
import * as ops from 'uvec/ops';
import { beforeAll, describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';

const PAGE = readFileSync(new URL('../../docs/tasks/compute.md', import.meta.url), 'utf8');
const ROWS = [...PAGE.matchAll(/^\| `(.*)` \| `.*` \| `(.*)` \|$/gm)].map(([, numpy, ours]) => ({ numpy, ours }));
const VALUES = /^const x = Tensor.from\(\[\[1, -2.*?(?=```)/ms.exec(PAGE)?.[0];

// A call that gives nothing has changed `totals`.
const ORACLE = `
result = []
for text in args:
    x, v = np.float32([[1, -2, 3], [4, 5, -6]]), np.float32([0.5, 4, 2])
    k, totals = np.int32([1, 0, 1]), np.zeros(2, np.float32)
    found = eval(text)
    found = np.atleast_1d(totals if found is None else found).astype(np.float64)
    result.append({'shape': found.shape, 'values': found.ravel().tolist()})
`;

const folder = scratchFolder();
let expected = [];
beforeAll(() => {
  expected = withNumPy(
    folder,
    ORACLE,
    ROWS.map(({ numpy }) => numpy),
  );
});

test('every row of the table is read', () => {
  expect(ROWS).toHaveLength(PAGE.split('\n').filter((line) => line.startsWith('| `')).length);
  expect(ROWS.length).toBeGreaterThan(30);
});

describe.each(allDevices)('on %s', (device) => {
  test.each(ROWS)('$ours is $numpy', (row) => {
    const names = { Tensor, UVec, ...ops };
    const moves = `for (const each of [x.vector, v, k, totals]) each.lease('write', { device: '${device}' }).release();`;
    const run = new Function(...Object.keys(names), `${VALUES} ${moves} return ${row.ours} ?? totals;`);
    const found = run(...Object.values(names));
    const { shape, values } = expected[ROWS.indexOf(row)];
    expect(found.shape?.length ? found.shape : [found.length ?? 1]).toEqual(shape);
    expect(Array.from(found.toTypedArray(), Number)).toEqual(values.map((value) => expect.closeTo(value, 5)));
  });
});
