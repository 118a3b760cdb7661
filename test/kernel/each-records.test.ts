import { array, struct, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { fromText } from '../support/each.js';

const Body = struct({ tag: 'uint8', position: array('float32', 3), id: 'int64', heat: 'float16' });
const bodyOf = (k: number) => ({ tag: k, position: [k, k + 0.5, -k], id: BigInt(k) << 40n, heat: k / 4 });
const PARAMS = { ps: { write: Body }, qs: { read: Body }, one: Body } as const;

function bodies(...numbers: number[]) {
  const all = UVec.zeros(Body, numbers.length);
  for (const [at, k] of numbers.entries()) all.set(at, bodyOf(k));
  return all;
}

// `debugger` has the function itself run.
describe.each([...allDevices.map((device) => [device, ''] as const), ['cpu', 'debugger;'] as const])(
  'on %s %s',
  (device, start) => {
    const run = (body: string, threads = 2) => {
      const ps = bodies(1, 2);
      fromText(PARAMS, start + body).launch({ ps, qs: bodies(5, 6), one: bodyOf(9) }, { device, threads });
      return [...ps];
    };

    test('a member is read and written in place', () => {
      expect(run('ps[i].position[1] += qs[1 - i].position[i]; ps[i].id++;')).toEqual([
        { ...bodyOf(1), position: [1, 7.5, -1], id: 2n ** 40n + 1n },
        { ...bodyOf(2), position: [2, 8, -2], id: 2n ** 41n + 1n },
      ]);
    });

    test('a variable refers to its element, and an assignment copies one', () => {
      expect(run('const p = ps[i]; ps[i] = qs[1 - i]; p.tag += 10;')).toEqual([
        { ...bodyOf(6), tag: 16 },
        { ...bodyOf(5), tag: 15 },
      ]);
      expect(run('let best = qs[0]; for (const q of qs) if (q.tag > best.tag) best = q; ps[i] = best;')).toEqual(
        [6, 6].map(bodyOf),
      );
    });

    test('a literal or an argument is copied too, and a 16-bit float is its bits', () => {
      const body = 'const { position, id } = one; ps[i] = { tag: 9, position, id, heat: helpers.toFloat16(one.heat) };';
      expect(run(body, 1)).toEqual([9, 2].map(bodyOf));
      expect(() => run('ps[i].heat *= 2')).toThrow(/bits of a float16/);
    });

    test('out of bounds, numbers are undefined and stores do nothing', () => {
      const body = `for (const k of [-1, 2, 0.5, 1 / 3, true, undefined]) { ps[k].tag = 99; ps[k] = qs[0]; }
      for (const k of [-1, 3, 0.5]) ps[0].position[k] = 99;
      ps[1].tag = (qs[2].tag === undefined) + (qs[0].position[3] === undefined);`;
      expect(run(body, 1)).toEqual([1, 2].map(bodyOf));
    });

    test('calls may meet in a member', () => {
      expect(
        run(
          'ps[i & 1].tag += 1; ps[qs[i & 1].tag - 5].position[2] = ps[qs[i & 1].tag - 5].position[2] - 1; ps[0].id += 2n;',
          1000,
        ),
      ).toEqual([
        { ...bodyOf(1), tag: 501 % 256, position: [1, 1.5, -501], id: 2n ** 40n + 2000n },
        { ...bodyOf(2), tag: 502 % 256, position: [2, 2.5, -502] },
      ]);
    });

    test('an element may be a long array, and an overwrite keeps what is not stored', () => {
      const Row = array('int16', 100);
      const [rows, from] = [1, 2].map((value) => UVec.full('int16', 300, value).reinterpret(Row));
      fromText(
        { rows: { overwrite: Row }, from: { read: Row } },
        `${start} if (i) rows[i][99] = 7; else rows[i] = from[2];`,
      ).launch({ rows, from }, { device, threads: 3 });
      expect([...rows].map((row) => [row[0], row[99]])).toEqual([
        [2, 2],
        [1, 7],
        [1, 7],
      ]);
    });
  },
);
