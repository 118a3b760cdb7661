// This checkout's benchmarks, put together with any build of the library.
import { cpSync, existsSync, symlinkSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CHECKOUT: string = fileURLToPath(new URL('../../../', import.meta.url));

const LIBRARY = [
  'package.json',
  'dist/lib',
  'native/kernels',
  'dist/commonjs',
  'build/Release/uvec.node',
  'include',
  'src/compiler/generated',
];
/** These import `uvec`, which Node looks up in the package that really holds them. So they are copied, not linked. */
const PROGRAMS = ['dist/bench', 'dist/workers', 'dist/examples', 'dist/stress'];
const LINKED = ['bench', 'examples', 'stress', 'python', 'node_modules'];

export interface Build {
  name: string;
  /** Laid out as a checkout is. */
  root: string;
}

export function checkBuild(folder: string): void {
  const missing = LIBRARY.filter((path) => !existsSync(join(folder, path)));
  if (missing.length > 0) throw new Error(`--beside needs a build of uvec, but ${folder} lacks ${missing.join(', ')}`);
}

/** Fills the new folder `root`. A library finds its own dependencies first, if it has them, and then this checkout's. */
export function stage(name: string, library: string, root: string): Build {
  const isOwn = (path: string): boolean => basename(path) !== 'node_modules';
  for (const path of LIBRARY)
    cpSync(join(library, path), join(root, path), { recursive: true, dereference: true, filter: isOwn });
  for (const path of PROGRAMS) cpSync(join(CHECKOUT, path), join(root, path), { recursive: true });
  for (const path of LINKED) symlinkSync(join(CHECKOUT, path), join(root, path));
  const dependencies = resolve(library, 'node_modules');
  if (existsSync(dependencies)) symlinkSync(dependencies, join(root, 'dist/lib/node_modules'));
  return { name, root };
}
