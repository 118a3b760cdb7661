// The package's entries, and what CommonJS loads for each: a file that hands over the ES module itself, so that a
// thread has one copy of the library however it is loaded.
import { writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { readJson, root } from './shell.js';

/** For each, the name that users write, its conditions in `exports`, and what its `require` condition must be. */
export function entries() {
  const { name, exports } = readJson(join(root, 'package.json'));
  return Object.entries(exports)
    .filter(([, conditions]) => typeof conditions === 'object')
    .map(([subpath, conditions]) => {
      const stem = conditions.default.replace(/\.js$/, '');
      const commonJs = { types: `${stem}.d.cts`, default: `${stem}.cjs` };
      return { specifier: name + subpath.slice(1), conditions, commonJs };
    });
}

const code = (specifier, path) => `'use strict';
try {
  module.exports = require('${path}');
} catch (error) {
  if (error.code === 'ERR_REQUIRE_ESM') {
    error.message = "require('${specifier}') needs Node 20.19, 22.12 or later. Upgrade, or use import('${specifier}').";
  }
  throw error;
}
`;

// The same declarations, not a copy: classes with private members would not be assignable to their twins.
const types = (path) => `// @ts-ignore: with "module": "node16", TypeScript holds that no ES module can be required.
export * from '${path}';
`;

export function writeCommonJsEntries() {
  for (const { specifier, conditions, commonJs } of entries()) {
    const declarations = relative(dirname(commonJs.types), conditions.types).replace(/\.d\.ts$/, '.js');
    writeFileSync(join(root, commonJs.default), code(specifier, `./${basename(conditions.default)}`));
    writeFileSync(join(root, commonJs.types), types(declarations));
  }
}
