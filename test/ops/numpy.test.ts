// Every operation on every type and device, with NumPy as the oracle.
import { test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { runs, seed } from '../support/sequences.js';
import { Cases, DTYPES, KINDS } from './cases.js';
import { compare, OPERATIONS } from './compare.js';

// The oracle of these needs a `long double` that is wider than a double, and NumPy has one only on Linux.
const isChecked = (op: string) => process.platform === 'linux' || !['convert', 'normalize'].includes(op);

test.each(OPERATIONS.filter(isChecked))('%s agrees with NumPy', { timeout: 120_000 * runs }, (op) => {
  for (let run = 0; run < runs; run++) {
    const source = new Cases(1000 * (seed + run) + OPERATIONS.indexOf(op));
    const long = ['float32', source.pick(DTYPES)].map((dtype) => source.make(op, dtype, 'long'));
    compare([...long, ...DTYPES.flatMap((dtype) => KINDS.map((kind) => source.make(op, dtype, kind)))], allDevices);
  }
});

test.runIf(isChecked('convert'))('convert agrees with NumPy for every pair of types', () => {
  const source = new Cases(seed);
  const pair = (from: string, to: string) => ({
    op: 'convert',
    kind: 'view',
    inputs: [source.input(from, [5003], 'view', 'any')],
    options: { to },
  });
  compare(DTYPES.flatMap((from) => DTYPES.map((to) => pair(from, to))) as never, allDevices);
});
