// Runs every js block of README.md and the pages in docs/ as a program of its own, and follows their links.
//
// - A block whose first line is `// name.js` or `// name.mjs` is saved under that name, beside the page's others.
// - If that name contains `worker` or `server`, it is only saved.
// - Each trailing `// prints: TEXT` must be a line of the block's output, in the same order.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { isLinux, isWindows, isWine } from '../support/system.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TIMEOUT_MS = 60_000;

interface Block {
  page: string;
  line: number;
  file: string;
  code: string;
}

function pages(): string[] {
  const docs = readdirSync(join(ROOT, 'docs'), { recursive: true }) as string[];
  return ['README.md', ...docs.filter((name) => name.endsWith('.md')).map((name) => join('docs', name))];
}

const withoutCode = (page: string) => readFileSync(join(ROOT, page), 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '');
const anchorsOf = (page: string) =>
  [...withoutCode(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function blocksOf(page: string): Block[] {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return [...text.matchAll(/^ *```js(?: .*)?\n([\s\S]*?)^ *```/gm)].map(({ 1: code, index }) => {
    const line = text.slice(0, index).split('\n').length;
    const file = /^ *\/\/ ([\w.-]+\.m?js) *\n/.exec(code)?.[1] ?? `line-${line}.js`;
    return { page, line, file, code };
  });
}

/** Saves the blocks in a new directory inside the package, where 'uvec' resolves to the package itself. */
function save(blocks: Block[]): string {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const directory = mkdtempSync(join(ROOT, '.cache/docs-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const { file, code } of blocks) writeFileSync(join(directory, file), code);
  return directory;
}

const blocks = pages().flatMap(blocksOf);
const runsHere = ({ code }: Block) =>
  (isLinux || !code.includes('uvec/ipc')) &&
  !(isWindows && code.includes('evictRange')) &&
  !(isWine && code.includes('fetch('));
const programs = blocks.filter((block) => !/worker|server/.test(block.file) && runsHere(block));

test('the docs have examples to run', () => {
  expect(programs).not.toHaveLength(0);
});

test.each([...pages(), 'CHANGELOG.md'])('each link of %s leads to a file and a heading', (page) => {
  const isBroken = (link: string): boolean => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  };
  const links = [...withoutCode(page).matchAll(/\]\((?!https:)([^)\s]+)\)/g)].map(([, link]) => link);
  expect(links.filter(isBroken)).toEqual([]);
});

test('no page has two blocks of one name', () => {
  const names = blocks.map(({ page, file }) => `${page}: ${file}`);
  expect(names.filter((name, i) => names.indexOf(name) !== i)).toEqual([]);
});

for (const { page, line, file, code } of programs) {
  test(`the example at ${page}:${line} runs`, { timeout: 2 * TIMEOUT_MS }, () => {
    const { status, error, stdout, stderr } = spawnSync(process.execPath, [file], {
      cwd: save(blocks.filter((block) => block.page === page)),
      encoding: 'utf8',
      env: { ...process.env, FORCE_COLOR: undefined },
      timeout: TIMEOUT_MS,
    });
    expect(status, `${error ?? ''}\n${stderr}`).toBe(0);

    let remaining = stdout.split('\n').map((printed) => printed.trim());
    for (const [, text] of code.matchAll(/\/\/ prints: (.*?) *$/gm)) {
      expect(remaining, `the output was:\n${stdout}`).toContain(text);
      remaining = remaining.slice(remaining.indexOf(text) + 1);
    }
  });
}
