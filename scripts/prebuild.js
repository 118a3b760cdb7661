// Puts addons into prebuilds/ for `npm pack`: the portable ones if their toolchains can be had, else this machine's.
//
//   --for-tests   put the one for linux-x64 into build/ instead, so that the tests run on what is shipped
//   --remove      only empty prebuilds/
//
// UVEC_PREBUILDS names the targets, with commas between. By default all are built.
import { cpSync, rmSync } from 'node:fs';
import { adoptAddon, BUILT, buildAddon, missingTools, PREBUILT, prebuiltFor, THIS_TARGET } from './addon.js';
import { inspect } from './elf.js';
import { buildPortable, installToolchain, TARGETS } from './portable.js';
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
  const versions =
    process.platform === 'linux' && isInstalled('readelf') ? Object.entries(inspect(BUILT).versions) : [];
  const needs = versions.map((needed) => needed.join('_')).join(', ') || "this machine's libraries";
  console.error(
    `uvec: the prebuilt addon is NOT the portable one, because ${obstacle}.\n` +
      `uvec: it is from this machine's compiler and needs ${needs}. Where it does not load, users must build one.`,
  );
}

const flags = process.argv.slice(2).join(' ');
if (!['', '--for-tests', '--remove'].includes(flags)) fail('usage: prebuild.js [--for-tests | --remove]');
const targets = process.env.UVEC_PREBUILDS?.split(',') ?? TARGETS;
if (!targets.every((target) => TARGETS.includes(target))) fail(`UVEC_PREBUILDS takes some of ${TARGETS}.`);
process.chdir(root);
rmSync('prebuilds', { recursive: true, force: true });
if (flags === '--remove') process.exit();
run(process.execPath, ['scripts/setup.js', '--typescript-only']);

if (flags) {
  adoptAddon(buildPortable('linux-x64'));
} else {
  for (const target of targets) {
    const obstacle = installToolchain(target);
    if (!obstacle) cpSync(buildPortable(target), prebuiltFor(target));
    else if (target === THIS_TARGET) prebuildLocally(obstacle);
    else console.error(`uvec: the package has NO prebuilt addon for ${target}, because ${obstacle}.`);
  }
}
