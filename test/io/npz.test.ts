// Archives, both ways against real NumPy.
import { createHash } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { memoryStats, synchronize, UVec, UVecError } from 'uvec';
import { loadArchive, saveArchive } from 'uvec/npy';
import { beforeAll, describe, expect, test } from 'vitest';
import { directoryEntry, endRecords, header, headerBytes } from '../../src/io/npy/zip-records.js';
import { allDevices, gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { byName, DESCRIBE, described, dict, npyBytes, SOURCES, scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';
import { runs, seed } from '../support/sequences.js';
import { isWindows, openDescriptors } from '../support/system.js';
import { contents, counting, owned } from '../support/vectors.js';

const folder = scratchFolder();
const at = (name: string) => join(folder, name);

const WRITE = `${DESCRIBE}
import io, warnings, zipfile
warnings.simplefilter('ignore')
random = np.random.default_rng(1)
arrays = {
    'long': np.arange(4_500_001, dtype='>i4'), 'layer/0/weight': random.normal(size=(3, 4)).astype('f2', order='F'),
    'größe 向量': np.array(2.5), 'empty': np.zeros((2, 0), 'u8'), 'mask': np.array([True, False]),
    '__proto__': np.arange(3, dtype='i1'), '../../up': np.ones(1, 'u2'), '/a${isWindows ? '/' : '\\\\'}b': np.ones(2, 'f4'), 'x.npy': np.ones(1),
}
np.savez('stored.npz', **arrays)
np.savez_compressed('deflated.npz', **arrays)
np.savez('none.npz')
small = dict(a=np.arange(5, dtype='i4'), b=np.ones((2, 2)))
np.savez('small.npz', **small)
np.savez_compressed('small-deflated.npz', **small)
np.savez('pickled.npz', a=small['a'], notes=np.array([{}], dtype=object))

def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()
def zipped(name, members, method=zipfile.ZIP_STORED, edit=lambda info: None):
    with zipfile.ZipFile(name, 'w', method) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
            edit(archive.getinfo(member))
a = npy(small['a'])
def claiming(**fields):
    return lambda info: [setattr(info, *field) for field in fields.items()]
zipped('mac.npz', {'data/': '', 'a.npy': a, '__MACOSX/._a.npy': 'x', 'README': 'x'})
zipped('bare.npz', {'a.npy': a, 'b': a, 'c.dat': a, '__MACOSX/d.npy': a, 'notes.json': '{}', 'e/.DS_Store': 'x'}, zipfile.ZIP_DEFLATED)
zipped('twice.npz', {'a.npy': a, 'b.npy': a})
with zipfile.ZipFile('twice.npz', 'a') as archive:
    archive.writestr('a.npy', npy(small['b']))
zipped('text-first.npz', {'a': 'x', 'a.npy': a})
zipped('text-last.npz', {'a.npy': a, 'a': 'x'})
zipped('both.npz', {'a.npy': a, 'a': a})
zipped('pointer.npz', {'a.npy': a, 'b.npy': 'version https://git-lfs.github.com/spec/v1'})
np.savez('halves.npz', w=np.array([0x3fc0], 'u2').view('V2'), **small)
whole = open('small.npz', 'rb').read()
open('uncounted.npz', 'wb').write(whole[:-14] + bytes([1, 0, 1, 0]) + whole[-10:])
zipped('first.npz', {'a.npy': npy(small['a'] + 1)})
zipped('second.npz', {'a.npy': a})
open('joined.npz', 'wb').write(open('first.npz', 'rb').read() + open('second.npz', 'rb').read())
np.savez('joined-again.npz', **dict(np.load('joined.npz')))
zipped('model.pt', {'model/data.pkl': 'x', 'model/data/0': 'x'})
zipped('photos.zip', {'a.jpg': 'x'})
zipped('bzip2.npz', {'a.npy': a}, zipfile.ZIP_BZIP2)
zipped('encrypted.npz', {'a.npy': a + bytes(12)}, zipfile.ZIP_DEFLATED, claiming(flag_bits=1))
for word, method in ('stored', zipfile.ZIP_STORED), ('deflated', zipfile.ZIP_DEFLATED):
    zipped(f'more-{word}.npz', {'a.npy': a + b'x'}, method)
    zipped(f'less-{word}.npz', {'a.npy': a[:-1]}, method)
    zipped(f'crc-{word}.npz', {'a.npy': a}, method, claiming(CRC=1))
zipped('inflates-more.npz', {'a.npy': a + bytes(2**24)}, zipfile.ZIP_DEFLATED, claiming(file_size=len(a)))
zipped('inflates-less.npz', {'a.npy': a[:-1]}, zipfile.ZIP_DEFLATED, claiming(file_size=len(a)))
zipped('claims.npz', {'a.npy': a}, zipfile.ZIP_DEFLATED, claiming(file_size=2**40))
open('renamed.npz', 'wb').write(b'b.npx'.join(open('small.npz', 'rb').read().rsplit(b'b.npy', 1)))
open('cut.npz', 'wb').write(open('small.npz', 'rb').read()[:-30])
zipfile.ZIP64_LIMIT = 100
np.savez('zip64.npz', **arrays)
result = describe(arrays)
`;

let expected: unknown[];
beforeAll(() => {
  expected = withNumPy(folder, WRITE).sort(byName);
});

describe.each(SOURCES)('from %s', (_, sourceOf) => {
  const loadFrom = (name: string, options?) => loadArchive(sourceOf(at(name)), options);

  describe.each(allDevices)('on %s', (device) => {
    test.each(['stored.npz', 'deflated.npz', 'zip64.npz'])('%s loads as NumPy has written it', async (name) => {
      const files = readdirSync(folder);
      const tensors = await loadFrom(name, { device });
      expect([tensors.long.vector.validOn(), tensors.mask.vector.label]).toEqual([[device], 'mask']);
      expect([described(tensors), readdirSync(folder)]).toEqual([expected, files]);
    });

    test('a changed bit in any piece of a member is found, and no vector is left', async () => {
      const [bytes, before] = [readFileSync(at('stored.npz')), memoryStats(device).usedBytes];
      for (const position of [1000, 9_000_000, 18_000_000]) {
        writeFileSync(at('flipped.npz'), Buffer.from(bytes).fill(bytes[position] ^ 1, position, position + 1));
        await expect(loadFrom('flipped.npz', { device })).rejects.toThrow(/ARGUMENT.*CRC of 'long' is wrong/);
      }
      await expect.poll(() => memoryStats(device).usedBytes).toBeLessThanOrEqual(before);
    });
  });

  test('names picks arrays, and other members are passed over', async () => {
    const keys = async (name, options?) => described(await loadFrom(name, options)).map(([key]) => key);
    expect([await keys('pickled.npz', { names: ['a'] }), await keys('mac.npz'), await keys('none.npz')]).toEqual([
      ['a'],
      ['a'],
      [],
    ]);
    await expect(loadFrom('small.npz', { names: ['c'] })).rejects.toThrow(/ARGUMENT.*nothing named 'c'.*'a', 'b'/);
  });

  test('an array is known by its first bytes, and any other member gives its bytes if it is asked for', async () => {
    const loaded = Object.entries({
      ...(await loadFrom('bare.npz')),
      ...(await loadFrom('bare.npz', { names: ['notes.json'] })),
    });
    expect(loaded.map(([name, { dtype, vector }]) => [name, dtype, contents(owned(vector))])).toEqual([
      ...['a', 'b', 'c.dat', '__MACOSX/d'].map((name) => [name, 'int32', [0, 1, 2, 3, 4]]),
      ['notes.json', 'uint8', [...Buffer.from('{}')]],
    ]);
  });

  test.each(['text-first.npz', 'text-last.npz'])('an array goes before a text of its name in %s', async (name) => {
    for (const options of [{ names: ['a'] }, { dtypes: { a: 'int32', absent: undefined } }])
      expect(contents(owned((await loadFrom(name, options)).a.vector))).toEqual([0, 1, 2, 3, 4]);
  });

  test.each([
    ['twice.npz', ['b']],
    ['pointer.npz', ['a']],
    ['photos.zip', ['a.jpg']],
    ['joined-again.npz', ['a']],
  ])('the remedy that a refusal names works for %s', async (name, names) => {
    expect(described(await loadFrom(name, { names })).map(([key]) => key)).toEqual(names);
  });

  test('dtypes checks the members that it names, and dtype the others', async () => {
    const { w, a, b } = await loadFrom('halves.npz', { dtypes: { w: 'bfloat16', a: 'int32' }, dtype: 'float64' });
    expect([w, a, b].map((tensor) => owned(tensor).dtype)).toEqual(['bfloat16', 'int32', 'float64']);
    expect(w.get(0)).toBe(1.5);
    for (const [options, cause] of [
      [{}, /DTYPE.*"w".*bfloat16.*dtypes.*names/],
      [{ dtypes: { w: 'bfloat16', a: 'uint32' } }, /DTYPE.*"a".*int32, where uint32/],
      [{ dtypes: { w: 'bfloat16', c: 'int32' } }, /ARGUMENT.*nothing named 'c'/],
      [{ dtypes: { c: 'int32' }, names: ['a'] }, /ARGUMENT.*nothing named 'c'/],
      [{ dtypes: new Map() }, /ARGUMENT.*dtypes must be a plain object/],
    ])
      await expect(loadFrom('halves.npz', options)).rejects.toThrow(cause);
  });

  test('a refusal for maxBytes gives the number that is needed', async () => {
    await expect(loadFrom('small.npz', { maxBytes: 1 })).rejects.toThrow(/LIMIT.*have 52 bytes/);
    expect(described(await loadFrom('small.npz', { maxBytes: 52 }))).toHaveLength(2);
  });

  test.each([
    ['twice.npz', /ARGUMENT.*"a": two members have this name.*names/],
    ['both.npz', /ARGUMENT.*"a": two members have this name/],
    ['joined.npz', /ARGUMENT.*several archives/],
    ['pointer.npz', /ARGUMENT.*"b".*Git LFS.*names/],
    ['uncounted.npz', /ARGUMENT.*more members than the 1 that it counts/],
    ['pickled.npz', /DTYPE.*"notes".*pickled.*names/],
    ['model.pt', /ARGUMENT.*torch.save/],
    ['photos.zip', /ARGUMENT.*no .npy files/],
    ['bzip2.npz', /ARGUMENT.*bzip2/],
    ['encrypted.npz', /ARGUMENT.*encrypted/],
    ['renamed.npz', /ARGUMENT.*another name for 'b.npy'/],
    ['cut.npz', /LENGTH.*truncated/],
    ['claims.npz', /LENGTH.*cannot hold/],
    ...['stored', 'deflated'].flatMap((word) => [
      [`more-${word}.npz`, /LENGTH.*"a".*149 bytes, but its header claims 148/],
      [`less-${word}.npz`, /LENGTH.*"a".*truncated/],
      [`crc-${word}.npz`, /ARGUMENT.*CRC/],
    ]),
    ['inflates-more.npz', /LENGTH.*goes on/],
    ['inflates-less.npz', /LENGTH.*truncated/],
  ])("%s is refused with its cause, and takes no more memory than its header's size", async (name, cause) => {
    const open = openDescriptors();
    await expect(loadFrom(name, { device: 'emu:3' })).rejects.toThrow(cause);
    expect(memoryStats('emu:3').peakBytes).toBeLessThanOrEqual(20);
    await expect.poll(() => [memoryStats('emu:3').usedBytes, openDescriptors()]).toEqual([0, open]);
  });
});

test.each(['small.npz', 'small-deflated.npz'])(
  '%s with edited bytes gives a coded error, or the right values',
  async (name) => {
    const bytes = readFileSync(at(name));
    const right = described(await loadArchive(bytes));
    const edits = fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.constantFrom(0, 1, 8, 127, 255)), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.asyncProperty(edits, fc.boolean(), async (list, isFile) => {
      const edited = Buffer.from(bytes);
      for (const [position, value] of list) edited[position] = value;
      writeFileSync(at('edited.npz'), edited);
      const outcome = await loadArchive(isFile ? at('edited.npz') : edited).catch((error) => error);
      if (outcome instanceof Error) expect(outcome).toBeInstanceOf(UVecError);
      else expect(described(outcome)).toEqual(right);
    });
    await fc.assert(property, { seed, numRuns: 500 * runs });
  },
);

test('NumPy reads back equal what is saved, and checks its CRCs', async () => {
  const [names, wanted] = [[], []];
  for (const [device, compress] of allDevices.flatMap((each) => [
    [each, false],
    [each, true],
  ])) {
    const cube = owned(counting(24, device)).tensor([2, 3, 4]);
    const values = () => ({
      'a/ü': cube.permute(2, 0, 1),
      ['__proto__']: cube.at(1).at(1).at(1),
      none: cube.slice(1, 0, 0),
      long: owned(UVec.full('float64', 600_001, 0.5, { device })).tensor([600_001]),
    });
    names.push(`saved-${names.length}.npz`);
    await saveArchive(at(names.at(-1)), values(), { compress });
    expect(statSync(at(names.at(-1))).size < 100_000).toBe(compress);
    wanted.push(described(values()));
  }
  const found = withNumPy(folder, `${DESCRIBE}\nresult = [describe(np.load(name)) for name in args]`, names);
  expect(found.map((each) => each.sort(byName))).toEqual(wanted);
});

/** Elements that deflate cannot shrink, and of which no two pieces have the same CRC. */
function noise(length: number, device?) {
  const bytes = createHash('shake128', { outputLength: 4 * length }).digest();
  return owned(UVec.from(new Int32Array(bytes.buffer, bytes.byteOffset, length), { device }));
}

test.each(allDevices)(
  'the CRC of a member that lies partly on %s is right, in a file and in a stream',
  async (device) => {
    const v = noise(5 * 2 ** 20 + 3);
    v.view(1001, 3 * 2 ** 20).fill(7, { device });
    const small = Array.from({ length: 300 }, (_, i) => [`s${i}`, v.view(i, 200 * i + i)]);
    const [values, stream] = [{ v, ...Object.fromEntries(small), again: v }, new PassThrough()];
    const [streamed] = await Promise.all([
      buffer(stream),
      saveArchive(stream, values),
      saveArchive(at('v.npz'), values),
    ]);
    expect(streamed.equals(readFileSync(at('v.npz')))).toBe(true);
    const read = `import zipfile
z = np.load('v.npz'); result = [zipfile.ZipFile('v.npz').testzip(), len(z.files), np.array_equal(z['again'], z['v']), int(z['v'][1001]), int(z['v'][-1])]`;
    expect(withNumPy(folder, read)).toEqual([null, 302, true, 7, v.get(v.length - 1)]);
  },
);

test.each([false, true])(
  'with compress %s, a reader that goes from front to back finds all members',
  async (compress) => {
    const values = { small: noise(3), large: noise(2 ** 16, 'emu:0'), empty: noise(0) };
    await saveArchive(at('walked.npz'), values, { compress });
    const walk = `import struct, zlib
data, result = open('walked.npz', 'rb').read(), []
while data.startswith(b'PK\\3\\4'):
    flags, method, crc, packed, size, name, extra = struct.unpack_from('<6xHH4xIIIHH', data)
    name, data = data[30:30 + name].decode(), data[30 + name + extra:]
    member = data[:packed]
    if method == 8:
        member = (inflater := zlib.decompressobj(-15)).decompress(data)
        crc, packed, size = struct.unpack_from('<4xIII', inflater.unused_data)
    data = data[packed + (16 if flags & 8 else 0):]
    result.append([name, bool(flags & 8), crc == zlib.crc32(member), size == len(member)])`;
    expect(withNumPy(folder, walk)).toEqual(Object.keys(values).map((name) => [`${name}.npy`, compress, true, true]));
  },
);

test('the records of a member of over 4 GiB, and of one after it, are read by Python and by uvec', async () => {
  const small = npyBytes(dict("'|u1'", '(1,)'), Buffer.of(7));
  const huge = { name: 'huge', isDeflated: false, offset: 0, bytes: 2 ** 32 + 1, packedBytes: 2 ** 32 + 1, crc: 0 };
  const offset = headerBytes(huge) + huge.bytes;
  const crc = withNumPy(folder, 'import zlib; result = zlib.crc32(bytes(args))', [...small]);
  const after = { name: 'a.npy', isDeflated: false, offset, bytes: small.length, packedBytes: small.length, crc };
  const [body, entries] = [Buffer.concat([header(after), small]), Buffer.concat([huge, after].map(directoryEntry))];
  const begin = offset + body.length;
  expect([huge, after].map(headerBytes)).toEqual([huge, after].map((each) => header(each).length));
  // The huge member is a hole in the file.
  writeFileSync(at('sparse.npz'), header(huge));
  truncateSync(at('sparse.npz'), offset);
  appendFileSync(at('sparse.npz'), Buffer.concat([body, entries, endRecords(2, begin, begin + entries.length)]));
  const read = `z = np.load('sparse.npz'); result = [z.zip.getinfo('huge').file_size, z.zip.open('huge').read(1)[0], z['a'].tolist()]`;
  expect(withNumPy(folder, read)).toEqual([huge.bytes, 0, [7]]);
  expect(owned((await loadArchive(at('sparse.npz'), { names: ['a'] })).a).get(0)).toBe(7);
});

test('deflating waits for a slow target, and stops when that fails', async () => {
  const [v, error] = [noise(2 ** 23, 'emu:1'), new Error('full')];
  synchronize('emu:1');
  const [before, stream] = [memoryStats('emu:1').usedBytes, new PassThrough()];
  const saving = saveArchive(stream, { first: v, second: v }, { compress: true });
  await expect.poll(() => stream.readableLength, { timeout: 20_000 }).toBeGreaterThan(0);
  // In the time that it takes to deflate all of it, the first snapshot has not been read to its end and freed.
  await saveArchive(at('v.npz'), { v }, { compress: true });
  await expect.poll(() => memoryStats('emu:1').usedBytes).toBe(before + 2 * v.byteLength);
  stream.destroy(error);
  await expect(saving).rejects.toBe(error);
  await expect.poll(() => memoryStats('emu:1').usedBytes).toBe(before);
});

test('what no archive can hold is refused, and a stream is destroyed', async () => {
  const v = owned(counting(1));
  for (const name of ['../a', 'a/../b', '/a', 'c:a', 'a\\b', 'a\0', '\ud800', 'a'.repeat(70_000)])
    await expect(saveArchive(at('refused.npz'), { [name]: v })).rejects.toEqual(refusal('ARGUMENT'));
  for (const values of [v, v.tensor([1]), [v], new Map([['a', v]]), { a: 1 }, undefined])
    await expect(saveArchive(at('refused.npz'), values)).rejects.toEqual(refusal('ARGUMENT'));
  const stream = new Writable();
  await expect(saveArchive(stream, { half: owned(UVec.zeros('bfloat16', 1)) })).rejects.toThrow(/DTYPE.*"half"/);
  expect([stream.destroyed, readdirSync(folder).includes('refused.npz')]).toEqual([true, false]);
});

// It takes 13 GiB of memory and a minute, so it needs UVEC_TEST_RUNS. Small archives with zip64 records are tried above.
describe.each(runs > 1 ? [gpus[0] ?? 'cpu'] : [])('on %s', (device) => {
  test('a member of over 4 GiB loads, and NumPy reads one back', { timeout: 180_000 }, async () => {
    withNumPy(
      folder,
      `a = np.zeros(2**29 + 2, 'i8'); a[[1, 2**28, -1]] = 1, 2, 3\nnp.savez('huge.npz', a=a, b=a[-2:]); result = 0`,
    );
    const { a, b } = await loadArchive(at('huge.npz'), { device });
    rmSync(at('huge.npz'));
    expect([[1, 2 ** 28, 2 ** 29 + 1].map((index) => a.get(index)), contents(b.vector)]).toEqual([
      [1n, 2n, 3n],
      [0n, 3n],
    ]);
    await saveArchive(at('huge.npz'), { a, b });
    for (const each of [a, b]) each.dispose();
    const read = `z = np.load('huge.npz'); result = [z['a'][[1, 2**28, -1]].tolist(), z['b'].tolist()]`;
    expect(withNumPy(folder, read)).toEqual([
      [1, 2, 3],
      [0, 3],
    ]);
  });
});
