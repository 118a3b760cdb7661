// Grows paged vectors past their addresses on the kernel of Debian's `user-mode-linux`, which is 6.1 in Debian 12.
// Before Linux 6.17, mremap treats a range of several mappings differently. The kernel runs as a process, on this
// machine's files, and runs this script again with --inside.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { release, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fail, isInstalled } from './shell.js';

const PASSED = 'Growth keeps the contents on Linux';

async function growVectors() {
  const [{ UVec }, { setPieceBytes }] = [await import('uvec'), await import('uvec/emulator')];
  const PART = 2 ** 18;
  setPieceBytes(2 ** 16);
  for (const device of ['cpu', 'emu:0']) {
    const v = UVec.zeros('uint8', PART, { device });
    for (let part = 1; part <= 64; part++) v.append(new Uint8Array(PART).fill(part), { device });
    const isWrong = (value, index) => value !== Math.floor(index / PART);
    assert.equal(v.toTypedArray().findIndex(isWrong), -1, `the first wrong element on ${device}`);
    v.dispose();
  }
  console.log(`${PASSED} ${release()}.`);
}

function boot() {
  if (!isInstalled('linux.uml')) fail('this needs user-mode Linux. On Debian: sudo apt-get install user-mode-linux');
  const folder = mkdtempSync(join(tmpdir(), 'uvec-linux-'));
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const init = [
    '#!/bin/sh',
    'mount -t proc proc /proc',
    `${quoted(process.execPath)} ${quoted(fileURLToPath(import.meta.url))} --inside 2>&1 | cat`,
    'echo o > /proc/sysrq-trigger',
    'sleep 60',
  ];
  writeFileSync(join(folder, 'init'), `${init.join('\n')}\n`, { mode: 0o755 });
  const options = ['mem=1G', 'rootfstype=hostfs', 'ro', 'quiet', 'con=null', 'con0=null,fd:1', `uml_dir=${folder}`];
  // The kernel signals its whole process group as it ends, so it gets one of its own.
  const { stdout, stderr } = spawnSync('linux.uml', [...options, `init=${folder}/init`], {
    encoding: 'utf8',
    detached: true,
    timeout: 300_000,
  });
  rmSync(folder, { recursive: true });
  console.log(stdout.split('\n').find((line) => line.includes(PASSED)) ?? fail(`it has failed:\n${stdout}${stderr}`));
}

if (process.argv.includes('--inside')) await growVectors();
else boot();
