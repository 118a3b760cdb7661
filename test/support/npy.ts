import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

/** In memory, if possible: syncing a file costs nothing there, and the holes of a sparse one fill no page cache. */
const FAST = existsSync('/dev/shm') ? '/dev/shm' : tmpdir();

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
