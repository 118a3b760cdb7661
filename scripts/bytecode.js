// Saves V8's bytecode of the compiler of `each`. That holds the functions which have run, so it compiles a kernel first.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { loadCompiler } from '../dist/src/kernel/load-compiler.js';
import { root } from './shell.js';

const { compiler, script, bytecodePath } = loadCompiler(join(root, '/'), createRequire(import.meta.url));
const each = `each(i, { n, x, y }, { half }) {
  let total = 0;
  for (let k = 0; k < n; k++) if (k % 2 === 0 && k !== i) total += half(x[Math.floor(i / n) + k]) * Math.sqrt(k);
  const largest = total > 1 ? total : -1;
  if (i < y.length) y[i] += largest + x[i] * (x.length >> 1);
  for (let k = 0; k < n; k++) y[i * n + k] = total;
}`;
const parameters = [
  { name: 'n', dtype: 'int32', access: 'value', size: 4, alignment: 4 },
  { name: 'x', dtype: 'float32', access: 'read', size: 16, alignment: 8 },
  { name: 'y', dtype: 'float32', access: 'write', size: 16, alignment: 8 },
];
compiler
  .compile({ each, helpers: new Map([['half', '(v) => v / 2']]), parameters, precision: 'float64' })
  .emit('sample');
writeFileSync(bytecodePath, script.createCachedData());
