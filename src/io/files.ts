// Paths, temporary files, and replacing a file atomically. The file system's errors pass through as they are.
import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { access, chmod, type FileHandle, lchown, open, readlink, realpath, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve, sep, toNamespacedPath } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getSystemErrorMap } from 'node:util';
import { fail } from '../errors/error.js';
import { native } from '../native/calls.js';

export function asPath(value: unknown): string | undefined {
  if (value instanceof URL && value.protocol === 'file:') return fileURLToPath(value);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export const IS_WINDOWS: boolean = process.platform === 'win32';

/** It still names the same file after `chdir`. `resolve` takes `link/..` for the link's folder, as only Windows does. */
export function absolute(path: string): string {
  if (IS_WINDOWS) return /[\\/]$/.test(path) ? join(resolve(path), sep) : resolve(path);
  return isAbsolute(path) ? path : `${process.cwd()}/${path}`;
}

/** The number of one of libuv's codes, which differs between systems. */
export const errnoOf = (code: string): number =>
  -([...getSystemErrorMap()].find(([, [name]]) => name === code)?.[0] ?? 0);

/** Makes the error that Node's own calls would throw. */
export function systemError(errno: number, syscall: string, path?: string): NodeJS.ErrnoException {
  const [code, text] = getSystemErrorMap().get(-errno) ?? ['UNKNOWN', `error ${errno}`];
  const message = `${code}: ${text}, ${syscall}${path === undefined ? '' : ` '${path}'`}`;
  return Object.assign(new Error(message), { errno: -errno, code, syscall }, path && { path });
}

export function refuseSpecialFile(): never {
  return fail('ARGUMENT', 'it is a pipe, socket or device, not a regular file. Pass a stream of it instead.');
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

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}

/** Windows cannot resolve a path on some kinds of drive, such as a RAM disk. Those have no links. */
const resolveLinks = (path: string): Promise<string> =>
  realpath(path).catch((error) => (IS_WINDOWS && error.code !== 'ENOENT' ? absolute(path) : Promise.reject(error)));

/** The file that writing to `path` would reach, through any symbolic links. It need not exist. */
async function destinationOf(path: string): Promise<string> {
  const existing = await resolveLinks(path).catch(ignoreMissing);
  if (existing) return existing;
  const folder = await resolveLinks(path.endsWith(sep) ? path : dirname(path));
  const link = await readlink(path).catch(() => undefined);
  if (link === undefined) return join(folder, basename(path));
  return destinationOf(isAbsolute(link) ? link : `${folder}/${link}`);
}

/** The file that is there, if any. A rename would also replace what may not be written. */
async function checkReplaceable(path: string): Promise<Stats | undefined> {
  const [stats, refusal] = await Promise.all([
    stat(path).catch(ignoreMissing),
    access(path, constants.W_OK).catch((error: unknown) => error),
  ]);
  if (stats?.isDirectory()) throw systemError(errnoOf('EISDIR'), 'open', path);
  if (stats && !stats.isFile()) refuseSpecialFile();
  if (stats && refusal) throw refusal;
  return stats;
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

/** Like `Promise.all`, but it rejects only when all have ended, and then with the error of the first in the list. */
async function allEnded<T extends readonly unknown[] | []>(work: T): Promise<{ [K in keyof T]: Awaited<T[K]> }> {
  for (const outcome of await Promise.allSettled(work)) if (outcome.status === 'rejected') throw outcome.reason;
  return Promise.all(work);
}

/**
 * Readers of `path` see the old file or all that `write` wrote. If that or `putInPlace` fails, the old one stays and
 * nothing is left.
 */
export async function replaceFile(
  path: string,
  write: (file: FileHandle) => Promise<void>,
  putInPlace: (temporary: string, destination: string) => Promise<void>,
): Promise<void> {
  // Each call is a trip to another thread, so those that do not depend on each other go together.
  const [destination, old] = await allEnded([destinationOf(path), checkReplaceable(path)]);
  const temporary = temporaryIn(dirname(destination));
  const [file, attributes] = await createFile(temporary, old ? 0o600 : 0o666);
  const folder = open(dirname(destination), 'r').catch(() => undefined);
  try {
    try {
      const errno = old ? native.files.copyAccessList(toNamespacedPath(destination), toNamespacedPath(temporary)) : 0;
      if (errno !== 0) throw systemError(errno, 'chmod', destination);
      await allEnded([write(file), old && inherit(attributes, old)]);
      await attributes.sync();
    } finally {
      await file.close();
    }
    await putInPlace(temporary, destination);
    // The file is replaced by now, so a folder that cannot be synced is no failure.
    await (await folder)?.sync().catch(() => {});
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  } finally {
    await (await folder)?.close();
  }
}
