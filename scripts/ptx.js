// Compiles each kernel's .cu into a committed .ptx, in the folder generated/ beside it. With --check, only reports those that differ.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { compile, includeOptions } from './nvrtc.js';
import { fail, root } from './shell.js';

const KERNEL_DIRECTORIES = ['native/kernels', 'src/compiler', 'examples', 'bench', 'stress'];

const args = process.argv.slice(2);
if (args.some((arg) => arg !== '--check')) fail('usage: npm run ptx [-- --check]');
const checkOnly = args.length > 0;

const files = KERNEL_DIRECTORIES.filter((directory) => existsSync(join(root, directory)))
  .flatMap((directory) => readdirSync(join(root, directory), { recursive: true }).map((name) => join(directory, name)))
  .sort();
const read = (file) => readFileSync(join(root, file), 'utf8');

function headersBeside(source) {
  const headers = files.filter((file) => dirname(file) === dirname(source) && /\.(h|cuh)$/.test(file));
  return new Map(headers.map((file) => [basename(file), read(file)]));
}

/** CUB's headers define a thousand constants that no kernel reads. The driver would give each of them memory. */
function withoutUnusedGlobals(ptx) {
  const definition = /^\.global .*? (_Z\w+).*;\n/gm;
  const used = new Set(ptx.replace(definition, '').match(/_Z\w+/g));
  return ptx.replace(definition, (line, name) => (used.has(name) ? line : ''));
}

const ptxOf = (source) => join(dirname(source), 'generated', `${basename(source, '.cu')}.ptx`);
const sources = files.filter((file) => file.endsWith('.cu'));

const problems = files
  .filter((file) => file.endsWith('.ptx') && !sources.map(ptxOf).includes(file))
  .map((file) => `${file} has no .cu: delete it`);

function write(target, text, origin) {
  if (files.includes(target) && read(target) === text) {
    console.log(`${target} is up to date`);
  } else if (checkOnly) {
    problems.push(`${target} does not match ${origin}: run \`npm run ptx\``);
  } else {
    mkdirSync(dirname(join(root, target)), { recursive: true });
    writeFileSync(join(root, target), text);
    console.log(`${target} written`);
  }
}

for (const source of sources) {
  const { log, ptx: whole } = source.startsWith('native/kernels/ops/')
    ? compile(basename(source), read(source), new Map(), includeOptions())
    : compile(basename(source), read(source), headersBeside(source));
  const ptx = whole && withoutUnusedGlobals(whole);
  if (log.trim()) console.error(log);
  if (ptx === undefined) problems.push(`${source} does not compile`);
  else write(ptxOf(source), ptx, source);
}

// The addon reads these files at run time, and knows its own by their checksums.
const BUILT_IN = 'native/kernels/';
const rows = sources
  .map(ptxOf)
  .filter((file) => file.startsWith(BUILT_IN))
  .map((file) => `{"${file.slice(BUILT_IN.length)}", ${crc32(read(file))}u},\n`);
write(`${BUILT_IN}generated/ptx_files.inc`, `// \`npm run ptx\` writes this.\n${rows.join('')}`, 'the PTX files');

if (problems.length > 0) fail(problems.join('\nuvec: '));
