// The package's entries, and what CommonJS loads for each. Where an ES module can be required, that is a file that
// hands over the module itself, so that a thread has one copy of the library however it is loaded.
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
      const bundle = `./dist/commonjs/${basename(stem)}.cjs`;
      const commonJs = { types: `${stem}.d.cts`, 'module-sync': `${stem}.cjs`, default: bundle };
      return { specifier: name + subpath.slice(1), conditions, commonJs };
    });
}

const code = (path) => `'use strict';
// Under loader hooks, the \`require\` that this file is given may be a lesser one.
const Module = require('node:module');
const load = Module.createRequire(__filename);
if (load.extensions?.['.ts']) {
  // A hook such as tsx's would translate the module to CommonJS, and so make a second copy. This goes past it.
  const file = load.resolve('${path}');
  const entry = new Module(file);
  entry._compile(load('node:fs').readFileSync(file, 'utf8'), file, 'module');
  module.exports = entry.exports;
} else {
  module.exports = load('${path}');
}
`;

// The same declarations, not a copy: classes with private members would not be assignable to their twins.
const types = (path) => `// @ts-ignore: with "module": "node16", TypeScript holds that no ES module can be required.
export * from '${path}';
`;

export function writeCommonJsEntries() {
  for (const { conditions, commonJs } of entries()) {
    const declarations = relative(dirname(commonJs.types), conditions.types).replace(/\.d\.ts$/, '.js');
    writeFileSync(join(root, commonJs['module-sync']), code(`./${basename(conditions.default)}`));
    writeFileSync(join(root, commonJs.types), types(declarations));
  }
}
