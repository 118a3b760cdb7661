// What UVEC_CHECK=1 finds in `each` kernels, and what it must let pass.
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';

const CHECK = { UVEC_CHECK: '1' };

const RACES = {
  'if (x[i] > y[0]) y[0] = x[i]': /index 0 of y: call \d+ reads it, and call \d+ stores it.*Math\.max/,
  'y[3] = i': /index 3 of y: call \d+ stores it, and call \d+ stores it/,
  'y[i] = y[(i + 1) % 8]': /of y/,
  'z[i] = y[0]++': /index 0 of y/,
  'y[0] += 1; z[i] = y[0]': /index 0 of y/,
  'y[0] += 1; if (i === 3) y[0] = 0': /index 0 of y/,
  'Atomics.add(y, 1, 1); if (i === 3) y[1] = 5': /index 1 of y/,
  'z[i] = same[7 - i]': /of (z|same)/,
  'ps[0].v[0] += 1; y[i] = ps[0].tag++': /index 0 of ps/,
  'const [a, n] = [new Int32Array(4), new Int32Array(1)]; h.parallelFor(4, (j) => { a[j & 1]++; y[i] += n[0]++; })':
    /of a local/,
  'ps[2].v[1] = i': /index 2 of ps/,
  'h.parallelFor(4, (j) => { y[i] = j; })':
    /of y: inner call \d of call (\d) stores it, and inner call \d of call \1 stores/,
  'const t = new Int32Array(5); h.parallelFor(4, (j) => { t[j] = t[j + 1]; }); y[i] = t[0]': /of a local Int32Array/,
};

const CLEAN = [
  'y[0] += h.parallelSum(4, (j) => j); if (i > 0) y[i] = 5',
  'y[0] = Math.max(y[0], x[i]); y[1] += x[i]; y[2]++; Atomics.add(y, 1, 1)',
  'y[0] += 1; if (i > 0) y[i] = y[i] * y[i] > 1',
  'z[i] = same[i] + x[0]',
  'ps[0].v[i & 1] += 1; ps[i].tag = i',
  'z[i] = 1; if (Atomics.add(y, 0, 1) === 7) for (const v of z) y[1] += v',
  'while (Atomics.compareExchange(y, 0, 0, 1)); z[0] = z[0] > i ? z[0] : i; Atomics.store(y, 0, 0)',
  `const t = new Int32Array(4); t[0] = 1; h.parallelFor(4, (j) => { t[j] = j; });
    h.parallelFor(4, (j) => { const own = new Int8Array(1); own[0] = t[3 - j]; y[0] += own[0]; }); z[i] = h.parallelSum(4, (j) => t[j])`,
  'const t = new Int32Array(2); h.parallelFor(9, (j) => { t[j & 1] += j; }); y[i] = t[0]',
];

describe.each(['cpu', 'emu:0'])('on %s', (device) => {
  test('races are found, and nothing else is taken for one', async () => {
    const messages = await inChild(
      async ({ kernel, UVec, struct, array, messageOf }, { device, bodies }) => {
        const Item = struct({ tag: 'uint8', v: array('float32', 2) });
        const [read, write] = [{ read: 'int32' }, { write: 'int32' }];
        const params = { x: read, y: write, z: write, same: read, ps: { write: Item } };
        const [all, before] = [[], [Atomics, Int32Array]];
        for (const body of bodies) {
          const [x, y, z] = [
            UVec.from(Int32Array.of(1, 2, 3, 4, 5, 6, 7, 8)),
            UVec.zeros('int32', 8),
            UVec.zeros('int32', 8),
          ];
          const tested = kernel({ name: 'k', params, each: new Function('i', '{ x, y, z, same, ps }', 'h', body) });
          all.push(
            await messageOf(() => tested.launch({ x, y, z, same: z, ps: UVec.zeros(Item, 8) }, { device, threads: 8 })),
          );
        }
        return before[0] === Atomics && before[1] === Int32Array ? all : 'the globals have not been restored';
      },
      { device, bodies: [...Object.keys(RACES), ...CLEAN] },
      CHECK,
    );
    expect(messages).toEqual([
      ...Object.values(RACES).map(({ source }) =>
        expect.stringMatching(`^ERR_UVEC_RACE: kernel k has a race on .*${source}`),
      ),
      ...CLEAN.map(() => 'no error'),
    ]);
  });

  test("an error's stack has the user's file and line, and the function sees its own variables", async () => {
    const file = resolve(`.cache/races-${device.slice(0, 3)}.js`);
    const lines = [
      "import { helper, kernel, UVec } from 'uvec';",
      'const FIRST = 0;',
      'const mark = helper((y, i) => {',
      '  y[FIRST] = i;',
      '}, () => [FIRST]);',
      "const k = kernel({ name: 'k', params: { y: { write: 'int32' } }, uses: () => [mark], each: (i, { y }) => mark(y, i) });",
      `try { k.launch({ y: UVec.zeros('int32', 1) }, { device: '${device}', threads: 2 }); }`,
      'catch (error) { console.log(error.code, error.stack); }',
    ];
    mkdirSync('.cache', { recursive: true });
    writeFileSync(file, lines.join('\n'));
    const { stdout } = await runScript(`import ${JSON.stringify(pathToFileURL(file))};`, CHECK);
    expect(stdout).toMatch(/^ERR_UVEC_RACE /);
    expect(stdout).toContain(`${pathToFileURL(realpathSync(file))}:4:`);
  });
});
