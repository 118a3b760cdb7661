// Compiles the suite's CUDA sources with several installations of NVRTC and its headers. It needs no GPU.
// Each comes from conda-forge into .cache/, and is also laid out as pip lays it out.
import { cpSync, existsSync, mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { condaPrefix } from './conda.js';
import { fail, root, run } from './shell.js';

/** NVIDIA's wheels: one folder for each package up to CUDA 12, and one for all from 13. Gives NVRTC's folder. */
function asPipWheels(prefix, major) {
  const target = join(prefix, 'targets', readdirSync(join(prefix, 'targets'))[0]);
  const nvidia = join(prefix, 'as-pip/nvidia');
  const folderOf = (wheel) => join(nvidia, major >= 13 ? `cu${major}` : wheel);
  rmSync(nvidia, { recursive: true, force: true });
  const libraries = join(folderOf('cuda_nvrtc'), 'lib');
  mkdirSync(libraries, { recursive: true });
  for (const name of readdirSync(join(target, 'lib')).filter((name) => name.startsWith('libnvrtc'))) {
    symlinkSync(realpathSync(join(target, 'lib', name)), join(libraries, name));
  }
  for (const name of readdirSync(join(target, 'include'))) {
    const wheel = ['cub', 'cuda', 'nv', 'thrust', 'cccl'].includes(name) ? 'cuda_cccl' : 'cuda_runtime';
    cpSync(join(target, 'include', name), join(folderOf(wheel), 'include', name), { recursive: true });
  }
  return libraries;
}

const versions = process.argv.slice(2);
if (versions.length === 0 || !versions.every((version) => /^\d+\.\d+$/.test(version))) {
  fail('usage: npm run test:nvrtc -- 12.0 12.9 13.2');
}
for (const version of versions) {
  const packages = ['cuda-nvrtc', 'cuda-cccl', 'cuda-cudart-dev'].map((name) => `${name}=${version}`);
  const prefix = condaPrefix(`cuda-${version}`, packages);
  const major = Number.parseInt(version, 10);
  for (const folder of [join(prefix, 'lib'), asPipWheels(prefix, major)]) {
    const library = join(folder, `libnvrtc.so.${major}`);
    if (!existsSync(library)) fail(`${library} is missing.`);
    console.log(`\n${library}`);
    const env = { ...process.env, UVEC_NVRTC: library };
    run(process.execPath, [join(root, 'node_modules/vitest/vitest.mjs'), 'run', 'cuda-source'], { env });
  }
}
