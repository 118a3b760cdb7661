// Finds and opens the compiled addon.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { UVecError } from '../errors/error.js';

const PACKAGE_ROOT = fileURLToPath(new URL('../../../', import.meta.url));

export function loadAddon<Addon>(): Addon {
  try {
    return createRequire(import.meta.url)(`${PACKAGE_ROOT}build/Release/uvec.node`) as Addon;
  } catch (cause) {
    const detail =
      `the addon could not be loaded (${(cause as Error).message.split('\n')[0]}). ` +
      `Build it with "npm run install" in ${PACKAGE_ROOT}, which needs CMake and a C++20 compiler.`;
    throw new UVecError('ERR_UVEC_DRIVER', detail, { cause });
  }
}
