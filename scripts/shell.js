// What the scripts share: the package's root, and running other programs with a clear word when they fail.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = resolve(fileURLToPath(import.meta.url), '../..');

export const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

export function fail(message) {
  console.error(`uvec: ${message}`);
  process.exit(1);
}

/** Whether `command`, a name or a path, can be run. */
export function isInstalled(command) {
  return (process.env.PATH ?? '').split(delimiter).some((directory) => {
    try {
      accessSync(
        resolve(directory, process.platform === 'win32' ? command.replace(/(\.exe)?$/i, '.exe') : command),
        constants.X_OK,
      );
      return true;
    } catch {
      return false;
    }
  });
}

/** Runs a program, or ends this one. Its output goes to stderr, so that stdout stays free for `--json` and the like. */
export function run(command, args, options = {}) {
  const { error, status, signal } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2], ...options });
  if (status === 0) return;
  fail(`\`${[basename(command), ...args].join(' ')}\` failed: ${error?.message ?? signal ?? `exit code ${status}`}`);
}

/** Where the package manager has put a dependency. */
export const folderOf = (dependency) => dirname(createRequire(import.meta.url).resolve(`${dependency}/package.json`));

/** Runs a dependency's command. */
export function runTool(dependency, command, args) {
  const { bin } = readJson(join(folderOf(dependency), 'package.json'));
  run(process.execPath, [join(folderOf(dependency), bin[command] ?? bin), ...args]);
}
