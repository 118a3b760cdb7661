// Reading files, and replacing them atomically. The file system's errors pass through as they are.
import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { access, chmod, type FileHandle, lchown, open, readlink, realpath, rename, rm, stat } from 'node:fs/promises';
import { constants as system, tmpdir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fail } from '../errors/error.js';

export function asPath(value: unknown): string | undefined {
  if (value instanceof URL && value.protocol === 'file:') return fileURLToPath(value);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** It still names the same file after `chdir`. `resolve` would take `link/..` for the folder that holds the link. */
export const absolute = (path: string): string => (isAbsolute(path) ? path : `${process.cwd()}/${path}`);

/** A folder passes, since the file system has an error of its own for that. */
function checkNotSpecial(stats: Stats): void {
  if (!stats.isFile() && !stats.isDirectory())
    fail('ARGUMENT', 'it is a pipe, socket or device, not a regular file. Pass a stream of it instead.');
}

export function openToRead(path: string): Promise<FileHandle> {
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  return open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error) => {
    if (/^https?:\/\//.test(path)) error.message += '. uvec fetches nothing: pass the body of a response from fetch().';
    throw error;
  });
}

/** `version` differs once the file has been replaced or written. */
export async function describeFile(file: FileHandle, path: string): Promise<{ size: number; version: string }> {
  const stats = await file.stat();
  checkNotSpecial(stats);
  if (!stats.isDirectory()) return { size: stats.size, version: `${stats.ino} ${stats.size} ${stats.mtimeMs}` };
  const message = `EISDIR: '${path}' is a folder. Name a file in it, such as a sharded model's .index.json.`;
  throw Object.assign(new Error(message), { code: 'EISDIR', errno: -system.errno.EISDIR, syscall: 'read', path });
}

const temporaryIn = (folder: string): string => join(folder, `.uvec-${randomUUID()}.tmp`);

/** An empty file in the system's temporary folder. It has no name, so it goes when it is closed. */
export async function openTemporary(): Promise<FileHandle> {
  const path = temporaryIn(tmpdir());
  const file = await open(path, 'wx+', 0o600);
  await rm(path).catch(() => {});
  return file;
}

export async function writeAt(file: FileHandle, bytes: Uint8Array, position: number): Promise<void> {
  for (let at = 0; at < bytes.length; )
    at += (await file.write(bytes, at, bytes.length - at, position + at)).bytesWritten;
}

/** Fills all of `target`. */
export async function readInto(file: FileHandle, target: Buffer, position: number): Promise<Buffer> {
  for (let at = 0; at < target.length; ) {
    const { bytesRead } = await file.read(target, at, target.length - at, position + at);
    if (bytesRead === 0) fail('LENGTH', `the file was truncated while it was read: it has no byte ${position + at}.`);
    at += bytesRead;
  }
  return target;
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}

/** The file that writing to `path` would reach, through any symbolic links. It need not exist. */
async function destinationOf(path: string): Promise<string> {
  const existing = await realpath(path).catch(ignoreMissing);
  if (existing) return existing;
  const folder = await realpath(path.endsWith('/') ? path : dirname(path));
  const link = await readlink(path).catch(() => undefined);
  if (link === undefined) return join(folder, basename(path));
  return destinationOf(isAbsolute(link) ? link : `${folder}/${link}`);
}

/** A rename would also replace what may not be written. */
async function checkReplaceable(path: string, stats: Stats): Promise<void> {
  checkNotSpecial(stats);
  if (stats.isDirectory()) await open(path, 'r+'); // throws EISDIR
  await access(path, constants.W_OK);
}

type Attributes = Pick<FileHandle, 'chown' | 'chmod' | 'sync'>;

/** Node's permission model refuses these calls on a descriptor. There they go by path, and each write is synchronous. */
async function createFile(path: string, mode: number): Promise<[FileHandle, Attributes]> {
  const { O_WRONLY, O_CREAT, O_EXCL, O_SYNC } = constants;
  const file = await open(path, O_WRONLY | O_CREAT | O_EXCL | (process.permission ? O_SYNC : 0), mode);
  const byPath: Attributes = {
    chown: (uid, gid) => lchown(path, uid, gid),
    chmod: (bits) => chmod(path, bits),
    sync: async () => {},
  };
  return [file, process.permission ? byPath : file];
}

async function inherit(file: Attributes, { uid, gid, mode }: Stats): Promise<void> {
  // Only root may give a file away, and only a member may give it to a group.
  await file.chown(uid, gid).catch(() => file.chown(-1, gid).catch(() => {}));
  await file.chmod(mode & 0o777);
}

function explainMountPoint(error: NodeJS.ErrnoException): never {
  if (error.code === 'EBUSY') {
    error.message +=
      '. The file is a mount point, as a single file that is bind-mounted into a container is, so it cannot be ' +
      'replaced atomically. It is unchanged. Mount its folder instead.';
  }
  throw error;
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/**
 * Readers of `path` see the old file or all that `write` wrote. If that or `beforeRename` fails, the old one stays and
 * nothing is left.
 */
export async function replaceFile(
  path: string,
  write: (file: FileHandle) => Promise<void>,
  beforeRename: () => Promise<void>,
): Promise<void> {
  const destination = await destinationOf(path);
  const old = await stat(destination).catch(ignoreMissing);
  if (old) await checkReplaceable(destination, old);
  const temporary = temporaryIn(dirname(destination));
  const [file, attributes] = await createFile(temporary, old ? 0o600 : 0o666);
  try {
    try {
      await write(file);
      if (old) await inherit(attributes, old);
      await attributes.sync();
    } finally {
      await file.close();
    }
    await beforeRename();
    await rename(temporary, destination).catch(explainMountPoint);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  }
  // The file is replaced by now, so a folder that cannot be synced is no failure.
  await syncFolder(dirname(destination)).catch(() => {});
}
