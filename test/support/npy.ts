import { createHash } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as npy from 'uvec/npy';
import * as safetensors from 'uvec/safetensors';
import { afterAll } from 'vitest';

/** In memory, if possible: syncing a file costs nothing there, and the holes of a sparse one fill no page cache. */
const FAST = process.platform === 'linux' && existsSync('/dev/shm') ? '/dev/shm' : tmpdir();

/** A new folder that lasts as long as the test file. */
export function scratchFolder(parent = FAST): string {
  const folder = mkdtempSync(join(parent, 'uvec-npy-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function dict(descr: string, shape: string, fortranOrder = 'False'): string {
  return `{'descr': ${descr}, 'fortran_order': ${fortranOrder}, 'shape': ${shape}, }\n`;
}

/** A .npy file with any text for its header. */
export function npyBytes(text: string, data: Uint8Array = new Uint8Array(0), version = 1): Buffer {
  const length = Buffer.alloc(version === 1 ? 2 : 4);
  length.writeUIntLE(text.length, 0, length.length);
  return Buffer.concat([
    Buffer.from('\x93NUMPY', 'latin1'),
    Buffer.of(version, 0),
    length,
    Buffer.from(text, 'latin1'),
    data,
  ]);
}

/** The bytes as a stream of chunks of one size, all in the same memory, as some sources give them. */
export async function* inChunks(bytes: Uint8Array, size = 1000) {
  const reused = new Uint8Array(size);
  for (let at = 0; at < bytes.length; at += size) {
    reused.set(bytes.subarray(at, at + size));
    yield reused.subarray(0, Math.min(size, bytes.length - at));
  }
}

/** For `describe.each`: a file as each kind of source. */
export const SOURCES: [kind: string, sourceOf: (path: string) => unknown][] = [
  ['a path', (path) => path],
  ['bytes', (path) => readFileSync(path)],
  ['a stream', (path) => inChunks(readFileSync(path), 70_001)],
];

export function safetensorsBytes(header: unknown, data: Uint8Array = new Uint8Array(0)): Buffer {
  const text = Buffer.from(typeof header === 'string' ? header : JSON.stringify(header));
  return Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(text.length)).buffer), text, data]);
}

/** The type, shape and row-major bytes of each tensor, which it then disposes. */
export function described(tensors: object) {
  return Object.entries(tensors)
    .map(([name, tensor]) => {
      const dense = tensor.contiguous();
      const bytes = dense.vector.reinterpret('uint8').toTypedArray();
      for (const each of [dense, tensor]) each.dispose();
      return [name, tensor.dtype, [...tensor.shape], createHash('sha1').update(bytes).digest('hex')];
    })
    .sort(byName);
}

export const byName = (a, b) => (a[0] < b[0] ? -1 : 1);

/** Python's side of `described`, for a dict of arrays. */
export const DESCRIBE = `
import hashlib
def describe(arrays):
    return [[name, 'uint8' if a.dtype == bool else a.dtype.name, a.shape,
             hashlib.sha1(a.astype(a.dtype.newbyteorder('<')).tobytes()).hexdigest()] for name, a in arrays.items()]
`;

/** For `describe.each`: all formats alike. A .npy file holds only the value that is named `v`. */
export const FORMATS = [
  [
    'npy',
    {
      save: (target, { v }, options?) => npy.save(target, v, options),
      load: async (source, options?) => ({ v: await npy.load(source, options) }),
      reader: "load() of 'uvec/npy'",
    },
  ],
  ['npz', { save: npy.saveArchive, load: npy.loadArchive, reader: "loadArchive() of 'uvec/npy'" }],
  [
    'safetensors',
    {
      save: safetensors.save,
      load: async (source, options?) => (await safetensors.load(source, options)).tensors,
      reader: "load() of 'uvec/safetensors'",
    },
  ],
] as const;
