// Both ways against the safetensors package, and files that it would never write.
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { memoryStats, struct, UVec, UVecError } from 'uvec';
import { load, save } from 'uvec/safetensors';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { byName, DESCRIBE, described, inChunks, SOURCES, safetensorsBytes, scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';
import { runs, seed } from '../support/sequences.js';
import { isWindows, openDescriptors } from '../support/system.js';
import { contents, counting, owned, range } from '../support/vectors.js';

const folder = scratchFolder();
const at = (name: string) => join(folder, name);

const WRITE = `${DESCRIBE}
random = np.random.default_rng(1)
arrays = {code: (random.random((2, 3)) * 100).astype(code) for code in '? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8'.split()}
arrays |= {'__proto__': np.array(2.5), '../größe': np.zeros((2, 0), 'f4'), 'long': np.arange(4_500_001, dtype='i4')}
arrays |= {'n' * 300: np.ones(1), 'then': np.ones(1)}
safetensors.numpy.save_file(arrays, 'all.safetensors', {'format': 'np', '__proto__': 'ü'})
safetensors.numpy.save_file({'a': np.array([1], 'i4'), 'stale': np.ones(1)}, 'blob1', {'format': 'pt'})
safetensors.numpy.save_file({'b': np.array([2, 3], 'i4')}, 'blob2', {'format': 'pt'})
result = describe(arrays)
`;

let expected: unknown[];
beforeAll(() => {
  expected = withNumPy(folder, WRITE).sort(byName);
});

const entry = (begin: number, end: number, dtype = 'U8', shape = [end - begin]) => ({
  dtype,
  shape,
  data_offsets: [begin, end],
});
const FOUR = Buffer.of(1, 2, 3, 4);
const TEXT = JSON.stringify(entry(0, 4));

describe.each(SOURCES)('from %s', (kind, sourceOf) => {
  function loadBytes(bytes: Uint8Array, options?) {
    writeFileSync(at('made.safetensors'), bytes);
    return load(sourceOf(at('made.safetensors')), options);
  }

  test.each(allDevices)('what the package writes loads on %s', async (device) => {
    const { tensors, metadata } = await load(sourceOf(at('all.safetensors')), { device });
    expect([tensors.long.vector.validOn(), tensors.long.vector.label]).toEqual([[device], 'long']);
    expect([described(tensors), Object.entries(metadata).sort()]).toEqual([
      expected,
      [
        ['__proto__', 'ü'],
        ['format', 'np'],
      ],
    ]);
  });

  test('names picks tensors, and only those count towards maxBytes', async () => {
    const { tensors } = await load(sourceOf(at('all.safetensors')), { names: ['u1', 'f8'], maxBytes: 54 });
    expect(described(tensors)).toEqual(expected.filter(([name]) => ['u1', 'f8'].includes(name)));
  });

  test('bfloat16 and 8-bit floats load, and a type that cannot may be left out', async () => {
    const header = {
      __metadata__: null,
      half: entry(0, 2, 'BF16', [1]),
      f8: entry(2, 3, 'F8_E4M3'),
      f4: entry(3, 4, 'F4', [2]),
    };
    const bytes = safetensorsBytes(header, Buffer.of(0xc0, 0x3f, 7, 0));
    await expect(loadBytes(bytes)).rejects.toThrow(/DTYPE.*"f4".*'F4'.*names/);
    const { tensors, metadata } = await loadBytes(bytes, { names: ['half', 'f8'] });
    expect([tensors.half.dtype, tensors.half.get(0), tensors.f8.dtype, tensors.f8.get(0), metadata]).toEqual([
      'bfloat16',
      1.5,
      'uint8',
      7,
      {},
    ]);
  });

  test('dtypes checks the tensors that it names, and dtype the others', async () => {
    const bytes = safetensorsBytes({ a: entry(0, 2, 'BF16', [1]), b: entry(2, 4) }, FOUR);
    const { tensors } = await loadBytes(bytes, { dtypes: { a: 'bfloat16' }, dtype: 'uint8' });
    expect(Object.values(tensors).map((tensor) => owned(tensor).dtype)).toEqual(['bfloat16', 'uint8']);
    await expect(loadBytes(bytes, { dtypes: { a: 'float16' } })).rejects.toThrow(/DTYPE.*"a".*where float16/);
    await expect(loadBytes(bytes, { dtypes: { c: 'uint8' } })).rejects.toThrow(/ARGUMENT.*nothing named 'c'/);
    const picked = await loadBytes(bytes, { dtypes: { a: 'bfloat16', b: 'uint8' }, names: ['b'] });
    expect(described(picked.tensors).map(([name]) => name)).toEqual(['b']);
  });

  const withLength = (length: bigint) =>
    Buffer.concat([new Uint8Array(BigUint64Array.of(length).buffer), Buffer.from('{}')]);
  test.each([
    ['overlapping tensors', safetensorsBytes({ a: entry(0, 3), b: entry(2, 4) }, FOUR), /ARGUMENT.*'b' overlaps/],
    ['a gap', safetensorsBytes({ a: entry(0, 1), b: entry(2, 4) }, FOUR), /ARGUMENT.*gap/],
    ['offsets past its end', safetensorsBytes({ a: entry(0, 5) }, FOUR), /LENGTH.*truncated/],
    [
      'terabytes',
      safetensorsBytes({ a: entry(0, 2 ** 42) }, FOUR),
      kind === 'a stream' ? /LIMIT.*maxBytes/ : /LENGTH.*truncated/,
    ],
    ['bytes after its last tensor', safetensorsBytes({ a: entry(0, 3) }, FOUR), /LENGTH.*header claims/],
    [
      'a shape that its offsets do not fit',
      safetensorsBytes({ a: entry(0, 4, 'F32', [2 ** 40]) }, FOUR),
      /LENGTH.*"a".*span 4 bytes/,
    ],
    ['negative offsets', safetensorsBytes({ a: entry(-4, 0) }, FOUR), /ARGUMENT.*malformed/],
    ['nine dimensions', safetensorsBytes({ a: entry(0, 4, 'F32', Array(9).fill(1)) }, FOUR), /RANGE.*8 dimensions/],
    ['a number in its metadata', safetensorsBytes({ __metadata__: { a: 1 } }), /ARGUMENT.*only strings/],
    ['a name twice', safetensorsBytes(`{"a":${TEXT},"b\\\\":{},"\\u0061":${TEXT}}`, FOUR), /ARGUMENT.*name 'a' twice/],
    ['a field twice', safetensorsBytes(`{"a":{"dtype":"I8",${TEXT.slice(1)}}`, FOUR), /ARGUMENT.*name 'dtype' twice/],
    ['a key of metadata twice', safetensorsBytes('{"__metadata__":{"k":"\\":{","k":""}}'), /ARGUMENT.*name 'k' twice/],
    ['no JSON', safetensorsBytes('{"a":'), /ARGUMENT.*malformed/],
    ['a huge header', withLength(2n ** 27n), /LIMIT.*100 MB/],
    ['the hugest header', withLength(2n ** 64n - 1n), /LIMIT.*100 MB/],
    ['a header longer than itself', withLength(1000n), /LENGTH.*truncated/],
  ])('a file with %s is refused', async (_, bytes, cause) => {
    await expect(loadBytes(bytes, { device: 'emu:3' })).rejects.toThrow(cause);
    expect(memoryStats('emu:3').peakBytes).toBeLessThanOrEqual(5);
    await expect.poll(() => memoryStats('emu:3').usedBytes).toBe(0);
  });
});

test('any header gives a coded error, or tensors that are the bytes of the file', async () => {
  const mostly = (arbitrary) => fc.oneof({ arbitrary, weight: 20 }, fc.jsonValue(), fc.constant(undefined));
  const count = mostly(fc.constantFrom(0, 0, 1, 2, 4, 4, 2 ** 53 - 1));
  const entries = fc.record({
    dtype: mostly(fc.constantFrom('U8', 'U8', 'I16', 'F32', 'constructor')),
    shape: mostly(fc.array(count, { maxLength: 2 })),
    data_offsets: mostly(fc.oneof(fc.constant([0, 4]), fc.tuple(count, count))),
  });
  const headers = fc.dictionary(fc.constantFrom('a', '__proto__', '__metadata__', '0'), mostly(entries), {
    maxKeys: 2,
  });
  let loaded = 0;
  const property = fc.asyncProperty(
    headers,
    fc.option(fc.tuple(fc.nat(60), fc.nat(255)), { freq: 2 }),
    fc.boolean(),
    async (header, edit, isStream) => {
      const bytes = safetensorsBytes(header, FOUR);
      if (edit && edit[0] < bytes.length - 4) bytes[edit[0]] = edit[1];
      const outcome = await load(isStream ? inChunks(bytes, 3) : bytes, { maxBytes: 100 }).catch((error) => error);
      if (outcome instanceof Error) return void expect(outcome).toBeInstanceOf(UVecError);
      const found = Object.values(outcome.tensors).flatMap(({ vector }) =>
        contents(owned(vector).reinterpret('uint8')),
      );
      expect(found.sort()).toEqual([...FOUR]);
      loaded++;
    },
  );
  await fc.assert(property, { seed, numRuns: 3000 * runs });
  expect(loaded).toBeGreaterThan(0);
});

describe.skipIf(isWindows)('a sharded model', () => {
  let models = 0;
  /** As a model cache has it: each file is a symbolic link to a blob in another folder. */
  function model(index: unknown, start = '') {
    const home = at(`model-${models++}`);
    mkdirSync(home);
    writeFileSync(`${home}.blob`, start + JSON.stringify(index, null, 2).replaceAll('\n', '\r\n'));
    symlinkSync(`${home}.blob`, join(home, 'model.safetensors.index.json'));
    for (const shard of [1, 2]) symlinkSync(`../blob${shard}`, join(home, `${shard}.safetensors`));
    return join(home, 'model.safetensors.index.json');
  }
  const weights = { a: '1.safetensors', b: '2.safetensors' };

  test.each(['', '\ufeff'])('loads what its index lists, which begins with %j', async (start) => {
    const progress = [];
    const index = model({ metadata: { total_size: 12 }, weight_map: weights }, start);
    const { tensors, metadata } = await load(index, { device: 'emu:0', onProgress: (each) => progress.push(each) });
    expect(Object.entries(tensors).map(([name, { vector }]) => [name, contents(owned(vector))])).toEqual([
      ['a', [1]],
      ['b', [2, 3]],
    ]);
    expect([metadata, progress]).toEqual([{ format: 'pt' }, [4, 12].map((bytes) => ({ bytes, totalBytes: 12 }))]);
  });

  test('needs only the shards of the names, and leaves nothing if one is missing', async () => {
    const index = model({ weight_map: { ...weights, c: 'missing.safetensors' } });
    expect(described((await load(index, { names: ['b'] })).tensors)).toHaveLength(1);
    await expect(load(index, { device: 'emu:2' })).rejects.toMatchObject({
      code: 'ENOENT',
      message: /missing.safetensors/,
    });
    expect(memoryStats('emu:2').peakBytes).toBe(0);
  });

  test.each(['../blob1', at('blob1'), 'a/../1.safetensors', 'a/..', '..', '.', 'a/', '', 'a\\b', 'a\0', 1])(
    'may not have the shard %j',
    async (name) => {
      await expect(load(model({ weight_map: { a: name } }))).rejects.toThrow(
        /ARGUMENT.*in the index's folder or below/,
      );
    },
  );

  test('is found by a relative path, though the process changes its folder meanwhile', async () => {
    const home = process.cwd();
    onTestFinished(() => process.chdir(home));
    const count = 40; // more than stay open
    const folder = at('relative');
    mkdirSync(folder);
    const names = Array.from({ length: count }, (_, i) => `t${i}`);
    for (const name of names) await save(join(folder, name), { [name]: owned(UVec.zeros('int32', 1)) });
    writeFileSync(join(folder, 'index'), JSON.stringify({ weight_map: Object.fromEntries(names.map((n) => [n, n])) }));
    process.chdir(folder);
    const { tensors } = await load('index', { onProgress: () => process.chdir(home) });
    expect(Object.values(tensors).map(owned)).toHaveLength(count);
  });

  test('may have shards in subfolders', async () => {
    const index = model({ weight_map: { a: './1.safetensors', b: 'vision/..v1/tower..safetensors' } });
    mkdirSync(join(index, '../vision/..v1'), { recursive: true });
    symlinkSync(at('blob2'), join(index, '../vision/..v1/tower..safetensors'));
    const { tensors } = await load(index, { dtypes: { b: 'int32' } });
    expect(Object.values(tensors).map(({ vector }) => contents(owned(vector)))).toEqual([[1], [2, 3]]);
  });

  test('of many shards keeps few open, and refuses one that is replaced meanwhile', async () => {
    const names = range(0, 200).map((i) => `t${i}`);
    const index = model({ weight_map: Object.fromEntries(names.map((name) => [name, name])) });
    const write = (name, data) => {
      writeFileSync(at('next'), safetensorsBytes({ [name]: entry(0, 4) }, data));
      renameSync(at('next'), join(index, '..', name));
    };
    for (const name of names) write(name, FOUR);
    const [before, counts] = [openDescriptors(), []];
    expect(described((await load(index, { onProgress: () => counts.push(openDescriptors()) })).tensors)).toHaveLength(
      200,
    );
    expect(Math.max(...counts) - before).toBeLessThan(64);
    const onProgress = ({ bytes }) => bytes === 4 && write('t199', Buffer.alloc(4));
    await expect(load(index, { onProgress })).rejects.toThrow(/ARGUMENT.*'t199'.*replaced during the load/);
    await expect.poll(openDescriptors).toBeLessThanOrEqual(before);
  });

  test('may not name a tensor twice', async () => {
    const index = model({});
    writeFileSync(index, '{"weight_map":{"a":"2.safetensors","a":"1.safetensors"}}');
    await expect(load(index)).rejects.toThrow(/ARGUMENT.*index is malformed.*'a' twice/);
  });

  test('names what is wrong with its index', async () => {
    await expect(load(model({ weight_map: { b: '1.safetensors' } }))).rejects.toThrow(
      /ARGUMENT.*'1.safetensors'.*"b".*lacks it/,
    );
    await expect(load(model({ hidden_size: 1 }))).rejects.toThrow(/ARGUMENT.*no weight_map/);
    await expect(load(readFileSync(model({ weight_map: weights })))).rejects.toThrow(/ARGUMENT.*give its path/);
  });
});

describe('large JSON is parsed off the event loop', () => {
  const names = range(0, 30_000).map((i) => `tensor-${i}`);
  const entries = Object.fromEntries(names.map((name, i) => [name, entry(i, i + 1)]));
  const metadata = Object.fromEntries(names.map((name) => [name, name]));
  const data = Uint8Array.from(names.keys());
  const bytes = safetensorsBytes({ __metadata__: metadata, ...entries }, data);

  /** Gives the longest text that this thread has parsed since. */
  function watchParsing() {
    const parse = vi.spyOn(JSON, 'parse');
    onTestFinished(() => parse.mockRestore());
    return () => parse.mock.calls.reduce((most, [text]) => Math.max(most, text.length), 0);
  }

  test('in a header and an index, with all rows kept', async () => {
    writeFileSync(at('large.safetensors'), bytes);
    const weights = Object.fromEntries(names.map((name) => [name, 'large.safetensors']));
    writeFileSync(at('large.index.json'), JSON.stringify({ weight_map: weights }));
    const [longestParsed, picked] = [watchParsing(), names.filter((_, i) => i % 10 === 9)];
    for (const source of [inChunks(bytes, 70_001), at('large.index.json')]) {
      const loaded = await load(source, { names: picked });
      expect(picked.map((name) => owned(loaded.tensors[name]).get(0))).toEqual([
        ...data.filter((_, i) => i % 10 === 9),
      ]);
      expect(loaded.metadata).toEqual(metadata);
    }
    expect(longestParsed()).toBeLessThan(2 ** 19);
  });

  test('a refusal keeps its code, an abort ends the wait, and no descriptor is left', async () => {
    const before = openDescriptors();
    const malformed = safetensorsBytes({ ...entries, last: entry(0, 1) }, data);
    await expect(load(malformed)).rejects.toEqual(refusal('ARGUMENT'));
    await expect(load(bytes, { names: ['other'] })).rejects.toThrow(/nothing named 'other'.*'tensor-0'/);
    const controller = new AbortController();
    process.once('worker', () => controller.abort('enough'));
    await expect(load(bytes, { signal: controller.signal })).rejects.toBe('enough');
    expect(described((await load(bytes, { names: ['tensor-1'] })).tensors)).toHaveLength(1);
    await expect.poll(openDescriptors).toBeLessThanOrEqual(before);
  });
});

test('the package reads back equal what is saved', async () => {
  const metadata = { format: 'pt', 'ü"': '\n' };
  const wanted = [];
  for (const [index, device] of allDevices.entries()) {
    const cube = owned(counting(24, device)).tensor([2, 3, 4]);
    const { tensors } = await load(at('all.safetensors'), { device });
    const values = {
      ...tensors,
      turned: cube.permute(2, 0, 1),
      row: cube.at(1).at(2),
      odd: owned(UVec.full('uint8', 3, 1)).tensor([3]),
    };
    await save(at(`saved-${index}`), values, { metadata });
    wanted.push([described(values), metadata]);
  }
  const read = `${DESCRIBE}
names = [f'saved-{index}' for index in range(args)]
result = [[describe(safetensors.numpy.load_file(name)), safetensors.safe_open(name, 'np').metadata()] for name in names]`;
  expect(withNumPy(folder, read, wanted.length).map(([arrays, found]) => [arrays.sort(byName), found])).toEqual(wanted);
});

test('thousands of vectors are saved and come back, bfloat16 among them', async () => {
  const values = Object.fromEntries(
    range(0, 3000).map((i) => [`w${i}`, owned(UVec.full('bfloat16', 3, i % 256, { device: 'emu:0' }))]),
  );
  await save(at('many'), values);
  const { tensors } = await load(at('many'), { dtype: 'bfloat16' });
  expect(range(0, 3000).map((i) => owned(tensors[`w${i}`].vector).get(2))).toEqual(range(0, 3000).map((i) => i % 256));
});

test('what the format cannot hold is refused', async () => {
  const v = owned(counting(1));
  await expect(save(at('refused'), { __metadata__: v })).rejects.toEqual(refusal('ARGUMENT'));
  await expect(save(at('refused'), { v: owned(UVec.zeros(struct({ x: 'int8' }), 1)) })).rejects.toThrow(/DTYPE.*"v"/);
  for (const metadata of [{ step: 1 }, 'text', new Map([['a', 'b']]), { a: '\ud800' }])
    await expect(save(at('refused'), { v }, { metadata })).rejects.toEqual(refusal('ARGUMENT'));
});
