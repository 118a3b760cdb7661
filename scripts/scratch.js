// A copy of the working tree for builds that must not touch the real one.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from './shell.js';

/** Copies the files that git does not ignore. */
export function copyWorkingTree(copy) {
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: root });
  for (const path of listed.toString().split('\0')) {
    if (path !== '' && existsSync(join(root, path))) cpSync(join(root, path), join(copy, path));
  }
}

/** Calls `use` with the copy's path, and removes the copy afterwards. It shares the installed dependencies. */
export function withScratchCopy(purpose, use) {
  const copy = mkdtempSync(join(tmpdir(), `uvec-${purpose}-`));
  try {
    copyWorkingTree(copy);
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
    return use(copy);
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}
