// Members on both sides of each size at which a load or a save takes another way.
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Bool, Field, Int32, List, makeData, makeVector, util, Vector } from 'apache-arrow';
import { UVec } from 'uvec';
import { fromArrow, fromArrowAsync } from 'uvec/arrow';
import * as npy from 'uvec/npy';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { FORMATS, SOURCES, scratchFolder } from '../support/npy.js';
import { randomSource } from '../support/random.js';
import { isWindows, openDescriptors } from '../support/system.js';
import { contents, counting, owned, range } from '../support/vectors.js';

const folder = scratchFolder();
const LENGTHS = [0, 1, 60, 4000, 8191, 8193, 32_767, 32_769, 65_400, 65_600, 530_000];

/** The first half does not compress. */
function wordsOf(length: number): Uint32Array {
  const random = randomSource(length);
  return new Uint32Array(length).map((_, at) => (2 * at < length ? random() * 2 ** 32 : at));
}

describe.each(allDevices)('on %s', (device) => {
  const MIXED = [...LENGTHS, ...range(900, 1200), ...LENGTHS.toReversed()];

  test.each([
    ...FORMATS.map(([name, format]) => [name, format, undefined, name === 'npy' ? [] : [MIXED]] as const),
    ['deflated npz', FORMATS[1][1], { compress: true }, [MIXED]] as const,
    ['an npz that is spooled to a file', FORMATS[1][1], undefined, [[4_300_000, 5]]] as const,
  ])('%s comes back from each kind of source', { timeout: 60_000 }, async (name, { save, load }, options, more) => {
    const path = join(folder, `${name} ${device}`);
    for (const lengths of [...LENGTHS.map((length) => [length]), ...more]) {
      const arrays = lengths.map(wordsOf);
      const vectors = arrays.map((array, at) => [at === 0 ? 'v' : `v${at}`, owned(UVec.from(array, { device }))]);
      await save(path, Object.fromEntries(vectors), options);
      for (const [kind, sourceOf] of SOURCES) {
        const loaded = await load(sourceOf(path), { device });
        const isSame = ([key], at: number) =>
          Buffer.from(owned(loaded[key]).vector.toTypedArray().buffer).equals(Buffer.from(arrays[at].buffer));
        expect(vectors.every(isSame), `${lengths.length} of ${lengths[0]} from ${kind}`).toBe(true);
      }
    }
  });

  test.each([fromArrow, fromArrowAsync])('Arrow chunks of any sizes are joined in order', async (from) => {
    let end = 0;
    const chunks = [...range(0, 700), 70_000, 1, 600_000, 5000, 5000].map((length) => {
      end += length;
      return makeVector(new Int32Array(length).map((_, at) => end - length + at)).data[0];
    });
    const found = owned(await from(new Vector(chunks), { device })).toTypedArray();
    expect([found.length, found.findIndex((value, at) => value !== at)]).toEqual([end, -1]);
  });
});

test('booleans are unpacked from any offset', () => {
  const random = randomSource(1);
  const bits = range(0, 300).map(() => Number(random() < 0.5));
  const column = new Vector([makeData({ type: new Bool(), length: 300, data: util.packBools(bits) })]);
  for (const begin of range(0, 10))
    expect(contents(owned(fromArrow(column.slice(begin, 290 + begin))))).toEqual(bits.slice(begin, 290 + begin));
});

test('lists that are even within each chunk must also agree between chunks', () => {
  const type = new List(new Field('item', new Int32()));
  const chunkOf = (size: number) => {
    const [child] = makeVector(Int32Array.from(range(0, 4 * size))).data;
    return makeData({ type, length: 3, valueOffsets: Int32Array.from(range(1, 5), (row) => row * size), child });
  };
  expect(contents(owned(fromArrow(new Vector([chunkOf(2), chunkOf(2)]))))).toEqual([...range(2, 8), ...range(2, 8)]);
  expect(() => fromArrow(new Vector([chunkOf(2), chunkOf(3)]))).toThrow(/row 3 has a list of 3 items, but row 0/);
});

describe('opening a file', () => {
  test.each([10, 200_000])('of %i elements leaves no descriptor, also at an abort', async (length) => {
    const path = join(folder, 'opened.npy');
    await npy.save(path, owned(counting(length)));
    const open = openDescriptors();
    owned(await npy.load(path));
    const controller = new AbortController();
    const aborted = npy.load(path, { signal: controller.signal });
    controller.abort();
    await expect(aborted).rejects.toBe(controller.signal.reason);
    await expect(npy.load(path, { dtype: 'uint8' })).rejects.toEqual(refusal('DTYPE'));
    await expect.poll(openDescriptors).toBe(open);
  });

  test("fails as Node's own calls do", async () => {
    const path = join(folder, 'whole.npy');
    await npy.save(path, owned(counting(3)));
    await expect(npy.load(`${path}\0.txt`)).rejects.toMatchObject({ code: 'ERR_INVALID_ARG_VALUE' });
    await expect(npy.load(`${path}/x`)).rejects.toMatchObject({
      code: isWindows ? 'ENOENT' : 'ENOTDIR',
      syscall: 'open',
      path: `${path}/x`,
    });
  });

  test("keeps to Node's permission model", async () => {
    const path = join(folder, 'guarded.npy');
    await npy.save(path, owned(counting(3)));
    const outputWith = (...readable: string[]): string => {
      const flags = [
        process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission',
        ...[process.cwd(), realpathSync('node_modules'), ...readable].map((each) => `--allow-fs-read=${each}/`),
        '--allow-addons',
      ];
      const script = `const { load } = await import('uvec/npy');
        console.log(await load(process.argv[1]).then(({ shape }) => shape[0], ({ code }) => code));`;
      const args = [...flags, '--input-type=module', '--eval', script, path];
      return spawnSync(process.execPath, args, { encoding: 'utf8', env: { ...process.env, FORCE_COLOR: '0' } }).stdout;
    };
    expect([outputWith(), outputWith(folder)]).toEqual(['ERR_ACCESS_DENIED\n', '3\n']);
  });
});
