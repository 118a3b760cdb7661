// Puts addons into prebuilds/ for `npm pack`: the portable ones if their toolchains can be had, else this machine's.
//
//   --for-tests   put the portable one for x64 into build/ instead, so that the tests run on what is shipped
import { cpSync, rmSync } from 'node:fs';
import { adoptAddon, BUILT, buildAddon, missingTools, PREBUILT, prebuiltFor } from './addon.js';
import { inspect } from './elf.js';
import { ARCHITECTURES, buildPortable, GLIBC, installToolchain } from './portable.js';
import { fail, isInstalled, root, run } from './shell.js';

function prebuildLocally(obstacle) {
  const missing = missingTools();
  if (missing.length > 0) {
    console.error(
      `uvec: the package has NO prebuilt addon, so its users must build one. Not on the PATH: ${missing.join('; ')}.`,
    );
    return;
  }
  buildAddon();
  cpSync(BUILT, PREBUILT);
  const versions = isInstalled('readelf') ? Object.entries(inspect(BUILT).versions) : [];
  const needs = versions.map((needed) => needed.join('_')).join(', ') || "this machine's libraries";
  console.error(
    `uvec: the prebuilt addon is NOT the portable one for glibc ${GLIBC}, because ${obstacle}.\n` +
      `uvec: it is from this machine's compiler and needs ${needs}. Where it does not load, users must build one.`,
  );
}

const flags = process.argv.slice(2).join(' ');
if (!['', '--for-tests'].includes(flags)) fail('usage: prebuild.js [--for-tests]');
process.chdir(root);
run(process.execPath, ['scripts/setup.js', '--typescript-only']);
rmSync('prebuilds', { recursive: true, force: true });

if (flags) {
  const obstacle = installToolchain('x64');
  adoptAddon(obstacle ? fail(`the portable addon cannot be built: ${obstacle}.`) : buildPortable('x64'));
} else {
  for (const arch of ARCHITECTURES) {
    const obstacle = installToolchain(arch);
    if (!obstacle) cpSync(buildPortable(arch), prebuiltFor(arch));
    else if (arch === process.arch) prebuildLocally(obstacle);
    else console.error(`uvec: the package has NO prebuilt addon for ${arch}, because ${obstacle}.`);
  }
}
