// The survey's files, Arrow columns and host arrays. Files are in the page cache.
import { createReadStream, readFileSync } from 'node:fs';
import { type Device, struct, type Tensor, UVec } from 'uvec';
import type { Given, Job, Works } from './job.js';

type Members = Record<string, UVec<'float32'>>;
type Source = string | Buffer | AsyncIterable<Buffer>;

interface Format {
  save(path: string, members: Members, compress: boolean): Promise<void>;
  load(source: Source, device: Device): Promise<Tensor[]>;
}

// These entries are imported on first use, since most processes of the survey need none.
async function formatOf(name: 'npy' | 'npz' | 'safetensors'): Promise<Format> {
  const [npy, safetensors] = await Promise.all([import('uvec/npy'), import('uvec/safetensors')]);
  const formats: Record<typeof name, Format> = {
    npy: {
      save: (path, { m0000 }) => npy.save(path, m0000),
      load: async (source, device) => [await npy.load(source, { device })],
    },
    npz: {
      save: (path, members, compress) => npy.saveArchive(path, members, { compress }),
      load: async (source, device) => Object.values(await npy.loadArchive(source, { device })),
    },
    safetensors: {
      save: (path, members) => safetensors.save(path, members),
      load: async (source, device) => Object.values((await safetensors.load(source, { device })).tensors),
    },
  };
  return formats[name];
}

async function saving(
  name: Parameters<typeof formatOf>[0],
  { x, count, compress, device, pathOf }: Given,
): Promise<Job> {
  const [format, path] = [await formatOf(name), pathOf(`file.${name}`)];
  const members = Object.fromEntries(x.split(count).map((part, at) => [`m${`${at}`.padStart(4, '0')}`, part]));
  return {
    runAsync: () => format.save(path, members, compress),
    result: () => format.load(path, device),
    isComplete: true,
  };
}

async function loading(name: Parameters<typeof formatOf>[0], given: Given): Promise<Job> {
  const [format, path] = [await formatOf(name), given.pathOf(`file.${name}`)];
  await (await saving(name, given)).runAsync?.();
  const whole = given.source === 'bytes' ? readFileSync(path) : path;
  const open = (): Source => (given.source === 'stream' ? createReadStream(path, { highWaterMark: 2 ** 20 }) : whole);
  return { runAsync: () => format.load(open(), given.device) };
}

async function fromArrow({ x, kind, width, count, device }: Given): Promise<Job> {
  const [arrow, { fromArrow, fromArrowAsync }] = await Promise.all([import('apache-arrow'), import('uvec/arrow')]);
  const chunks = x.split(count).map((part) => {
    const elements = part.toTypedArray();
    const length = elements.length / width;
    if (kind === 'bool')
      return arrow.makeData({ type: new arrow.Bool(), length, data: arrow.util.packBools(elements) });
    const [child] = arrow.makeVector(elements).data;
    const item = new arrow.Field('item', child.type);
    if (kind === 'fixed') return arrow.makeData({ type: new arrow.FixedSizeList(width, item), length, child });
    if (kind === 'flat') return child;
    const valueOffsets = new Int32Array(length + 1).map((_, row) => row * width);
    return arrow.makeData({ type: new arrow.List(item), length, valueOffsets, child });
  });
  const column = new arrow.Vector(chunks as never[]);
  return {
    run: () => fromArrow(column as never, { device }),
    runAsync: () => fromArrowAsync(column as never, { device }),
  };
}

export const DATA_WORKS: Works = {
  loadNpy: (given) => loading('npy', given),
  loadNpz: (given) => loading('npz', given),
  loadSafetensors: (given) => loading('safetensors', given),
  saveNpy: (given) => saving('npy', given),
  saveNpz: (given) => saving('npz', given),
  saveSafetensors: (given) => saving('safetensors', given),
  fromArrow,
  fromTypedArray({ x, device }) {
    const elements = x.toTypedArray();
    return { run: () => UVec.from(elements, { device }), runAsync: () => UVec.fromAsync(elements, { device }) };
  },
  fromNumbers({ x, to, device }) {
    const [numbers, options] = [Array.from(x.toTypedArray()), { dtype: to as 'float32', device }];
    return { run: () => UVec.from(numbers, options), runAsync: () => UVec.fromAsync(numbers, options) };
  },
  fromRecords({ x, width, device }) {
    const names = Array.from({ length: width }, (_, at) => `m${at}`);
    const options = { dtype: struct(Object.fromEntries(names.map((name) => [name, 'float32' as const]))), device };
    const elements = x.toTypedArray();
    const records = Array.from({ length: elements.length / width }, (_, row) =>
      Object.fromEntries(names.map((name, at) => [name, elements[row * width + at]])),
    );
    return {
      run: () => UVec.from(records, options),
      runAsync: () => UVec.fromAsync(records, options),
      result: (made: UVec) => made.reinterpret('float32'),
    };
  },
};
