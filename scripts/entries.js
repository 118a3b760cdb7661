// The package's entries, and what CommonJS loads for each. Where an ES module can be required, that is a file that
// hands over the module itself, so that a thread has one copy of the library however it is loaded.
import { writeFileSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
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
module.exports = require('node:module').createRequire(__filename)('${path}');
`;

// The same declarations, not a copy: classes with private members would not be assignable to their twins.
const types = (path) => `// @ts-ignore: with "module": "node16", TypeScript holds that no ES module can be required.
export * from '${path}';
`;

export function writeCommonJsEntries() {
  for (const { conditions, commonJs } of entries()) {
    const declarations = posix.relative(dirname(commonJs.types), conditions.types).replace(/\.d\.ts$/, '.js');
    // A hook such as tsx's would translate a .js file to CommonJS, and so make a second copy. It leaves a file without an
    // extension to Node, which loads that as the ES module that it is.
    const bridge = conditions.default.replace(/\.js$/, '-module');
    writeFileSync(join(root, bridge), `export * from './${basename(conditions.default)}';\n`);
    writeFileSync(join(root, commonJs['module-sync']), code(`./${basename(bridge)}`));
    writeFileSync(join(root, commonJs.types), types(declarations));
  }
}
