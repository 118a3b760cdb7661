// What differs between the systems that the suite runs on.
import { existsSync, readdirSync } from 'node:fs';
import { test } from 'vitest';

/** Whose addon is under test. scripts/test-macos.js runs macOS's platform layer on Linux. */
export const SYSTEM = process.env.UVEC_TEST_SYSTEM ?? process.platform;
export const [isLinux, isWindows] = [SYSTEM === 'linux', SYSTEM === 'win32'];
/** Wine 8 has no symbolic links, no TCP connections for Node, and no way to replace an open file. */
export const isWine = isWindows && 'WINEPREFIX' in process.env;

/** For `uvec/ipc`, and for what looks at Linux's accounts of a process in /proc, or sets its limits. */
export const testOnLinux = test.runIf(isLinux);
/** For signals, modes, pipes, symbolic links and paged mirrors. */
export const testOnPosix = test.skipIf(isWindows);

/** The error for a GPU that is not there. */
export const NO_SUCH_GPU = SYSTEM === 'darwin' ? 'UNSUPPORTED' : 'DEVICE';

/** It stays 0 on Windows, where a file that is left open makes the removal of its folder fail instead. */
export const openDescriptors = (): number => (!isWindows && existsSync('/dev/fd') ? readdirSync('/dev/fd').length : 0);
