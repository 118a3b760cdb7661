// Opens the compiled addon, and sees to it that no failure of its calls goes unnoticed.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { fail, UVecError } from '../errors/error.js';

const KEEP_EXTERNAL =
  'uvec has been bundled into another file, from where it cannot find its addon. Mark it as external ' +
  '(esbuild: --external:uvec), and install it where the bundle runs.';

/** The file that holds the library, in dist/lib or dist/commonjs. A bundler that makes CommonJS leaves it undefined. */
export const LIBRARY_URL: string = import.meta.url ?? fail('DRIVER', KEEP_EXTERNAL);
export const PACKAGE_ROOT: string = fileURLToPath(new URL('../../', LIBRARY_URL));
const PLATFORM = `${process.platform}-${process.arch}`;

export const load: NodeJS.Require = createRequire(LIBRARY_URL);

// An import of node:fs would load its streams and promises too, in every thread.
const { existsSync }: typeof import('node:fs') = load('node:fs');

/** One that was compiled here comes first, and is never passed over: a prebuilt one may be from other sources. */
export function findAddon(): { path: string; prebuilt: boolean } | undefined {
  return [
    { path: `${PACKAGE_ROOT}build/Release/uvec.node`, prebuilt: false },
    { path: `${PACKAGE_ROOT}prebuilds/${PLATFORM}/uvec.node`, prebuilt: true },
  ].find(({ path }) => existsSync(path));
}

function remedyFor(cause: unknown): string {
  if ((cause as NodeJS.ErrnoException | undefined)?.code === 'ERR_DLOPEN_DISABLED')
    return "Under Node's permission model, start the program with --allow-addons. Otherwise, drop --no-addons.";
  return /\/dist\/(lib|commonjs)\/core\.c?js$/.test(LIBRARY_URL)
    ? `Build it with: node "${PACKAGE_ROOT}scripts/install.js". That says which tools it needs.`
    : KEEP_EXTERNAL;
}

function failToLoad(problem: string, options?: ErrorOptions): never {
  const remedy = remedyFor(options?.cause);
  throw new UVecError('ERR_UVEC_DRIVER', `the addon could not be loaded (${problem}). ${remedy}`, options);
}

export function loadAddon<Addon>(): Addon {
  const { path } = findAddon() ?? failToLoad(`it has not been built, and the package has none for ${PLATFORM}`);
  try {
    return load(path) as Addon;
  } catch (cause) {
    return failToLoad((cause as Error).message.split('\n')[0], { cause });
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
export function guardCalls<Groups extends object>(groups: Groups): Groups {
  const guard =
    (call: (...args: unknown[]) => unknown) =>
    (...args: unknown[]): unknown => {
      const result = call(...args);
      return result === undefined ? awaitEnd() : result;
    };
  const guardGroup = (group: object): object =>
    Object.fromEntries(
      Object.entries(group).map(([name, value]) => [name, typeof value === 'function' ? guard(value) : value]),
    );
  return Object.fromEntries(Object.entries(groups).map(([name, group]) => [name, guardGroup(group)])) as Groups;
}
