// Compiles each kernel's .cu into a committed .ptx, in the folder generated/ beside it. With --check, only reports those that differ.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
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

for (const source of sources) {
  const target = ptxOf(source);
  const { log, ptx: whole } = source.startsWith('native/kernels/ops/')
    ? compile(basename(source), read(source), new Map(), includeOptions())
    : compile(basename(source), read(source), headersBeside(source));
  const ptx = whole && withoutUnusedGlobals(whole);
  if (log.trim()) console.error(log);
  if (ptx === undefined) {
    problems.push(`${source} does not compile`);
  } else if (files.includes(target) && read(target) === ptx) {
    console.log(`${target} is up to date`);
  } else if (checkOnly) {
    problems.push(`${target} is not what ${source} compiles to: run \`npm run ptx\``);
  } else {
    mkdirSync(dirname(join(root, target)), { recursive: true });
    writeFileSync(join(root, target), ptx);
    console.log(`${target} written`);
  }
}

if (problems.length > 0) fail(problems.join('\nuvec: '));
