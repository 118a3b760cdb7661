import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// It takes the whole machine, so it runs after the tests that need slow work to outlast their next steps.
const HEAVY = 'test/process/limits.test.ts';

const SYSTEM = process.env.UVEC_TEST_SYSTEM ?? process.platform;
/** The tests of what a system lacks. test/support/system.ts leaves out single ones. */
const LACKING = [
  ...(SYSTEM === 'linux' ? [] : ['bench/*', 'ipc/*', 'examples/processes']),
  ...(SYSTEM === 'win32' ? ['memory/paging', 'residency/paged-spill', 'vector/paged-growth'] : []),
  // conda-forge has no safetensors for Windows.
  ...(SYSTEM === 'win32' && 'WINEPREFIX' in process.env ? ['io/safetensors'] : []),
].map((name) => `test/${name}.test.ts`);

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: 'uvec', include: ['test/**/*.test.ts'], exclude: [HEAVY, ...LACKING] } },
      { extends: true, test: { name: 'limits', include: [HEAVY], sequence: { groupOrder: 1 } } },
    ],
    setupFiles: ['test/support/setup.ts'],
    // Emulator settings and memory statistics belong to the process, so each file gets its own.
    pool: 'forks',
    maxWorkers: Math.min(Math.max(availableParallelism() >> 1, 2), 8),
    // Node loads the built library and the files that workers share, so that a thread has one copy of each.
    server: { deps: { external: [/\/dist\/lib\//, /\/test\/support\/[^/]+\.js$/] } },
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
