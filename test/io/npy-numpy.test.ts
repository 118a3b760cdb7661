// Both ways against real NumPy, which is started once for each.
import { join } from 'node:path';
import { UVec } from 'uvec';
import { load, save } from 'uvec/npy';
import { beforeAll, describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { scratchFolder } from '../support/npy.js';
import { withNumPy } from '../support/numpy.js';
import { contents, counting, owned } from '../support/vectors.js';

const folder = scratchFolder();

const WRITE = `
import pickle
result = []
def write(array, version=None):
    name = f'{len(result)}.npy'
    with open(name, 'wb') as file:
        np.lib.format.write_array(file, array, version)
    dtype = 'uint8' if array.dtype == bool else array.dtype.name
    values = [repr(x) if array.dtype.kind == 'f' else str(int(x)) for x in array.ravel().tolist()]
    result.append(dict(name=name, dtype=dtype, shape=array.shape, values=values))

random = np.random.default_rng(1)
for code in 'b1 i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8'.split():
    if code[0] in 'iu':
        array = random.integers(np.iinfo(code).min, np.iinfo(code).max, (2, 3, 4), code, endpoint=True)
    else:
        array = random.normal(size=(2, 3, 4)) * 100
        array = array > 0 if code == 'b1' else array
    write(array.astype('<' + code))
    write(array.astype('>' + code, order='F'))
for version in (1, 0), (2, 0), (3, 0):
    write(np.arange(6, dtype='>i2').reshape(2, 3), version)
    write(np.arange(6.0).reshape(2, 3).T, version)
for shape in (), (0,), (3, 0, 2), (1,), (1, 2) * 4:
    write(np.full(shape, 1.5, 'f4'))

np.save('long.npy', np.arange(1_200_003, dtype='>i4'))
np.save('object.npy', np.array([{}, 1], dtype=object))
np.save('complex.npy', np.zeros(2, 'c8'))
np.save('text.npy', np.array(['a']))
np.save('date.npy', np.zeros(2, 'M8[s]'))
np.save('structured.npy', np.zeros(2, [('it\\'s "x"', 'f4', (3,)), ('\\u03c0', [('y', 'u1')])]))
np.save('wide.npy', np.zeros(1, [(f'field{i}', 'u1') for i in range(5000)]))
np.save('deep.npy', np.zeros((1,) * 9))
np.savez('archive.npz', a=np.zeros(2))
with open('plain.pkl', 'wb') as file:
    pickle.dump([1], file)
`;

const COMPARE = `
result = []
for name, expression in args:
    found, wanted = np.load(name), eval(expression)
    if found.dtype != wanted.dtype.newbyteorder('<') or not np.array_equal(found, wanted):
        result.append(f'{name} is {found!r}, not {expression}')
`;

let written: { name: string; dtype: string; shape: number[]; values: string[] }[];
beforeAll(() => {
  written = withNumPy(folder, WRITE);
});

function indices(shape: readonly number[]): number[][] {
  return shape.reduce<number[][]>(
    (heads, size) => heads.flatMap((head) => Array.from({ length: size }, (_, i) => [...head, i])),
    [[]],
  );
}

describe.each(allDevices)('what NumPy writes, on %s', (device) => {
  test('loads in every type, byte order, layout and version', async () => {
    expect(written).toHaveLength(35);
    for (const { name, dtype, shape, values } of written) {
      const tensor = await load(join(folder, name), { device });
      const vector = owned(tensor.vector);
      expect([vector.dtype, tensor.shape, vector.length, vector.isOwner], name).toEqual([
        dtype,
        shape,
        values.length,
        true,
      ]);
      expect(vector.validOn(), name).toEqual([values.length > 0 ? device : 'cpu']);
      const found = indices(shape).map((index) => tensor.get(...index));
      expect(found, name).toEqual(values.map((text) => (dtype.endsWith('int64') ? BigInt(text) : Number(text))));
    }
  });

  test('loads big-endian elements across slices', async () => {
    const { vector } = await load(join(folder, 'long.npy'), { device, dtype: 'int32' });
    expect([vector.length, owned(vector).read((xs) => xs.every((x, i) => x === i))]).toEqual([1_200_003, true]);
  });
});

test('Fortran order becomes strides, and nothing is moved', async () => {
  const { shape, strides, vector } = await load(join(folder, '25.npy'));
  expect([shape, strides, contents(vector)]).toEqual([
    [3, 2],
    [1, 3],
    [0, 1, 2, 3, 4, 5],
  ]);
});

test.each([
  ['object.npy', 'DTYPE', 'pickled'],
  ['complex.npy', 'DTYPE', 'complex numbers'],
  ['text.npy', 'DTYPE', 'strings'],
  ['date.npy', 'DTYPE', 'dates'],
  ['structured.npy', 'DTYPE', 'structured dtypes'],
  ['wide.npy', 'DTYPE', 'structured dtypes'],
  ['deep.npy', 'RANGE', 'at most 8 dimensions'],
  ['archive.npz', 'ARGUMENT', 'zip archive'],
  ['plain.pkl', 'ARGUMENT', 'pickle'],
])('%s is refused with its name and the cause', async (name, code, cause) => {
  const error = await load(join(folder, name)).catch((error) => error);
  expect(error).toEqual(refusal(code));
  expect(error.message).toMatch(new RegExp(`${name}: .*${cause}`));
});

test('NumPy reads back equal what is saved', async () => {
  const cases: [string, string][] = [];
  const add = async (source, expression: string) => {
    const name = `saved-${cases.length}.npy`;
    cases.push([name, expression]);
    await save(join(folder, name), source);
  };
  for (const device of allDevices) {
    for (const { name, dtype } of written) {
      await add(await load(join(folder, name), { device }), `np.load('${name}').astype('${dtype}')`);
    }
    const [v, all] = [counting(24, device), "np.arange(24, dtype='i4')"];
    const cube = v.readonly().tensor([2, 3, 4]);
    await add(v, all);
    await add(v.view(5, 9).readonly(), `${all}[5:9]`);
    await add(v.view(24), `${all}[24:]`);
    await add(cube.permute(2, 0, 1), `${all}.reshape(2, 3, 4).transpose(2, 0, 1)`);
    await add(cube.slice(2, 3, -1, -2).slice(1, 1, 3), `${all}.reshape(2, 3, 4)[:, 1:3, ::-2]`);
    await add(v.tensor([2, 3], { strides: [0, 1], offset: 4 }), `np.broadcast_to(${all}[4:7], (2, 3))`);
    await add(v.tensor([], { offset: 7 }), "np.array(7, 'i4')");
    await add((await load(join(folder, 'long.npy'), { device })).vector, "np.load('long.npy')");
    expect(v.validOn()).toEqual([device]);

    const scattered = UVec.zeros('int32', 6);
    scattered.view(2, 4).fill(1, { device });
    scattered.view(5).fill(2, { device: 'emu:1' });
    await add(scattered, "np.array([0, 0, 1, 1, 0, 2], 'i4')");
    await add(scattered.tensor([2, 3]).permute(1, 0), "np.array([[0, 1], [0, 0], [1, 2]], 'i4')");
  }
  expect(withNumPy(folder, COMPARE, cases)).toEqual([]);
});
