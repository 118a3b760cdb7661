import { copyFileSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Copies a file or a folder. On Windows, Node 22's `cpSync` ends the process if a path has letters outside the code page. */
export function copy(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  if (statSync(from).isFile()) copyFileSync(from, to);
  else for (const name of readdirSync(from)) copy(join(from, name), join(to, name));
}

/** What a copy of the package needs beside an addon. */
export const LIBRARY = ['package.json', 'dist/lib', 'native/kernels'];
