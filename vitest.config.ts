import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: ['test/support/setup.ts'],
    // Emulator settings and memory statistics belong to the process, so each file gets its own.
    pool: 'forks',
    maxWorkers: Math.min(Math.max(availableParallelism() >> 1, 2), 8),
    // Node loads the built library and the files that workers share, so that a thread has one copy of each.
    server: { deps: { external: [/\/dist\/src\//, /\/test\/support\/[^/]+\.js$/] } },
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
