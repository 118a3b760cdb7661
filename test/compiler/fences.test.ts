import { expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { fromText, runWith } from '../support/each.js';

const PARAMS = { x: { read: 'int32' }, a: { write: 'int32' }, b: { write: 'int32' } } as const;

/** The stores, atomics and fences of the kernel, in the order of its text. It may have two copies of its code. */
function accessesIn(body: string): string {
  const all = (fromText(PARAMS, body).ptx.match(/\b(st(?=\.global)|atom|membar)\b/g) ?? []).join(' ');
  return /^(.*) \1$/.exec(all)?.[1] ?? all;
}

test.each([
  'Atomics.add(a, x[i], 1)',
  'for (let k = 0; k < 4; k++) Atomics.add(a, x[4 * i + k], 1)',
  'Atomics.add(a, x[i], 1); Atomics.sub(a, 0, 1); Atomics.or(b, 0, x[i])',
  'b[i] = x[i]; const unused = Atomics.add(a, 0, 1)',
  'if (x[i] > 0) b[Atomics.add(a, 0, 1)] = x[i]',
  'if (x[i] > 0) b[Atomics.add(a, 0, 1)] = x[i]; else Atomics.add(a, 1, 1)',
])('no order could show in %s, so it has no fence', (body) => {
  expect(accessesIn(body)).toMatch(/atom/);
  expect(accessesIn(body)).not.toMatch(/membar/);
});

test.each([
  ['Atomics.add(a, 0, x[i]); if (Atomics.add(a, 1, 1)) Atomics.add(b, i, 1)', 'atom membar atom membar atom'],
  ['b[i] = 1; if (Atomics.add(a, 0, 1) === 9) a[1] = b[0]', 'st membar atom membar st'],
  ['const v = b[0]; if (Atomics.add(a, 0, 1) === 9) b[0] = v + 1', 'membar atom membar st'],
  [
    'if (i) { b[0] = 1; Atomics.or(a, 0, 1); } else if (Atomics.or(a, 0, 0)) b[1] = b[0]',
    'st membar atom atom membar st',
  ],
  ['while (Atomics.add(a, i, 1) < 3);', 'membar atom'],
  ['Atomics.exchange(a, i, 1); Atomics.exchange(a, 1 - i, 2)', 'atom membar atom'],
  ['Atomics.add(a, i, 1); Atomics.xor(i ? a : b, 1 - i, 2)', 'atom membar atom atom'],
])('%s is ordered', (body, expected) => {
  expect(accessesIn(body)).toBe(expected);
});

test.each(allDevices)('on %s, the call that counts last sees what all the others have stored', (device) => {
  const threads = 100_000;
  const body = `b[i] = x[i];
    if (Atomics.add(a, 0, 1) < x.length - 1) return;
    for (let k = 0; k < b.length; k++) a[1] += b[k];`;
  const args = { x: new Int32Array(threads).fill(3), a: new Int32Array(2), b: new Int32Array(threads) };
  expect(runWith(device, PARAMS, body, args, threads).a).toEqual([threads, 3 * threads]);
});
