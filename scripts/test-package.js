// Packs the package, installs the tarball into an empty project outside the checkout, and uses it there.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './shell.js';

const PROGRAM = `
import assert from 'node:assert/strict';
import { UVec } from 'uvec';
import { configure } from 'uvec/emulator';

assert.equal(typeof configure, 'function');
const v = UVec.full('int32', 3, 7, { device: 'emu:0' });
assert.deepEqual(v.read((xs) => [...xs]), [7, 7, 7]);
assert.equal(v.transfers().toHost.count, 1);
v.dispose();
`;

const project = mkdtempSync(join(tmpdir(), 'uvec-package-'));
process.on('exit', () => rmSync(project, { recursive: true, force: true }));

run('npm', ['pack', '--loglevel=warn', '--pack-destination', project]);
const [tarball] = readdirSync(project);
writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
writeFileSync(join(project, 'main.js'), PROGRAM);
run('npm', ['install', '--prefer-offline', `./${tarball}`], { cwd: project });
run(process.execPath, ['main.js'], { cwd: project, timeout: 60_000 });
console.log(`${tarball} installs and works in an empty project.`);
