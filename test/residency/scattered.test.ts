// Many small stale ranges cross the bus together, and nothing between them does.
import fc from 'fast-check';
import { type Device, synchronize, UVec } from 'uvec';
import { configure, failNext } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { runs, seed } from '../support/sequences.js';
import { owned } from '../support/vectors.js';

type Row = [gap: number, length: number];

function bringTo(device: Device, v: UVec<'uint8'>): void {
  v.lease('read', { device }).release();
}

/** Writes the rows of a vector that is valid on both sides. Gives what it then holds. */
function scatter(rows: Row[], device: Device, writeOn: Device): [UVec<'uint8'>, Uint8Array] {
  const expected = new Uint8Array(rows.reduce((sum, [gap, length]) => sum + gap + length, 1)).map((_, i) => i % 251);
  const v = owned(UVec.from(expected));
  bringTo(device, v);
  let end = 0;
  for (const [gap, length] of rows) {
    end += gap + length;
    const row = expected.subarray(end - length, end);
    row.set(row.map((x) => ~x));
    v.view(end - length, end).copyFrom(row, { device: writeOn });
  }
  return [v, expected];
}

function heldOn(device: Device, v: UVec<'uint8'>): Uint8Array {
  bringTo(device, v);
  const copy = owned(UVec.uninitialized('uint8', v.length, { device }));
  copy.copyFrom(v, { device });
  return copy.toTypedArray();
}

const alike = (count: number, length: number): Row[] => Array(count).fill([3, length]);
const row = fc.tuple(
  fc.integer({ min: 1, max: 40 }),
  fc.oneof(fc.integer({ min: 1, max: 70 }), fc.integer({ min: 4000, max: 9000 })),
);

describe.each(accelerators)('with %s', (device) => {
  const directions = [
    ['toDevice', 'cpu', device],
    ['toHost', device, 'cpu'],
  ] as const;

  describe.each(directions)('%s', (direction, from, to) => {
    function expectExact(rows: Row[]): void {
      const [v, expected] = scatter(rows, device, from);
      const before = v.transfers()[direction];
      expect(Buffer.compare(heldOn(to, v), expected)).toBe(0);
      expect(v.transfers()[direction]).toEqual({
        count: before.count + rows.length,
        bytes: rows.reduce((sum, [, length]) => sum + length, before.bytes),
      });
    }

    test('rows of any length and alignment arrive', () => {
      fc.assert(fc.property(fc.array(row, { minLength: 10, maxLength: 40 }), expectExact), {
        seed,
        numRuns: 15 * runs,
      });
    });

    test('more rows than one table holds arrive', () => expectExact(alike(8200, 2)));
    test('long rows arrive', () => expectExact(alike(17, 60_000)));
  });
});

test('a host write waits for the upload that still reads its row', () => {
  const [v] = scatter(alike(20, 1), 'emu:0', 'cpu');
  const row = v.view(3, 4);
  const before = row.get(0);
  configure('emu:0', { copyDelayMs: 30 });
  const copy = UVec.uninitialized('uint8', v.length, { device: 'emu:0' });
  bringTo('emu:0', v);
  copy.copyFrom(v, { device: 'emu:0' });
  row.write((xs) => xs.fill(0));
  synchronize('emu:0');
  expect(copy.get(3)).toBe(before);
});

test('a refused copy changes nothing', () => {
  const [v, expected] = scatter(alike(20, 8), 'emu:0', 'cpu');
  failNext('emu:0', 'copy');
  expect(() => bringTo('emu:0', v)).toThrow(refusal('DRIVER'));
  expect(v.validOn()).toEqual(['cpu']);
  expect(heldOn('emu:0', v)).toEqual(expected);
});

test('a prefetch holds up no write between its rows', () => {
  const [v] = scatter(alike(20, 1), 'emu:0', 'cpu');
  configure('emu:0', { copyDelayMs: 300 });
  v.prefetch('emu:0');
  expect(v.view(4, 6).write((xs) => xs[0], { timeoutMs: 0 })).toBe(4);
});
