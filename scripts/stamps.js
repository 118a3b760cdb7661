// Skipping a step of the build whose inputs have not changed.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export function filesUnder(directory) {
  if (!existsSync(directory)) return [];
  return readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .sort();
}

/** Calls `build` unless all `outputs` exist and `stamp` shows that they were made from these very `inputs`. */
export function update({ stamp, inputs, outputs }, build) {
  const hash = createHash('sha256');
  for (const path of inputs) hash.update(`${path}\0`).update(readFileSync(path));
  const digest = hash.digest('hex');
  if ([stamp, ...outputs].every(existsSync) && readFileSync(stamp, 'utf8') === digest) return;
  rmSync(stamp, { force: true });
  build();
  writeFileSync(stamp, digest);
}
