// Opens the compiled addon, and sees to it that no failure of its calls goes unnoticed.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { fail, UVecError } from '../errors/error.js';

// From the bundle, which is in dist/lib.
const PACKAGE_ROOT = fileURLToPath(new URL('../../', import.meta.url));

export const load: NodeJS.Require = createRequire(import.meta.url);

export function loadAddon<Addon>(): Addon {
  try {
    return load(`${PACKAGE_ROOT}build/Release/uvec.node`) as Addon;
  } catch (cause) {
    const detail =
      `the addon could not be loaded (${(cause as Error).message.split('\n')[0]}). ` +
      `Build it with "npm run install" in ${PACKAGE_ROOT}, which needs CMake and a C++20 compiler.`;
    throw new UVecError('ERR_UVEC_DRIVER', detail, { cause });
  }
}

/** Far longer than `terminate()` takes. It ends the wait where a finalizer runs after that, and nothing else would. */
const END_MS = 1000;

function awaitEnd(): never {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, END_MS);
  return fail('DRIVER', 'the call failed in a thread that is being terminated.');
}

/**
 * From the moment of `terminate()`, Node drops the errors of native calls and returns undefined, and JavaScript runs
 * on for a little. It must not go on as if the call had worked, so it stops there.
 */
export function guardCalls<Calls extends object>(calls: Calls): Calls {
  const guard =
    (call: (...args: unknown[]) => unknown) =>
    (...args: unknown[]): unknown => {
      const result = call(...args);
      return result === undefined ? awaitEnd() : result;
    };
  const guarded = Object.entries(calls).map(([name, value]) => [
    name,
    typeof value === 'function' ? guard(value) : value,
  ]);
  return Object.fromEntries(guarded);
}
