// What a shared library asks of the machine that loads it, and what it shows to others.
import { execFileSync } from 'node:child_process';

export const compareVersions = (a, b) => a.localeCompare(b, 'en', { numeric: true });

/** `versions` has the newest symbol version that is needed of each family, as in `{ GLIBC: '2.17' }`. */
export function inspect(file, readelf = 'readelf') {
  const read = (flag) =>
    execFileSync(readelf, ['--wide', flag, file], { encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } });
  const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
  const dynamic = read('--dynamic');
  const needed = [...read('--version-info').matchAll(/Name: ([A-Z]+)_([\d.]+) /g)].map((match) => match.slice(1));
  return {
    machine: all(read('--file-header'), /Machine: +(.*)/g)[0],
    versions: Object.fromEntries(needed.sort((a, b) => compareVersions(a[1], b[1]))),
    libraries: all(dynamic, /\(NEEDED\).*\[(.*)\]/g),
    searchPaths: all(dynamic, /\((?:RPATH|RUNPATH)\).*\[(.*)\]/g),
    exported: all(read('--dyn-syms'), / (?:GLOBAL|WEAK|UNIQUE) +\w+ +\d+ (\S+)/g),
  };
}
