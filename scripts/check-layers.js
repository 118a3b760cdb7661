// Checks that TypeScript imports and C++ includes point down the layers, that no files form a cycle, and that only
// the sources in native/platform include the system's headers.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fail, root } from './shell.js';
import { filesUnder } from './stamps.js';

// From the bottom up. A folder may use those before it. docs/internals/architecture.md says what each is for.
const LAYERS = {
  src: 'errors types compiler native trace wait lease device memory residency run vector tensor kernel graph copy ops ipc io piscina',
  native: 'platform driver kernels emulator lease device trace memory residency operations bindings',
};
const FOLDERS = [...Object.keys(LAYERS), 'bench', 'cli', 'examples', 'stress', 'workers'];

function dependenciesOf(file) {
  const text = readFileSync(file, 'utf8');
  if (file.endsWith('.ts')) {
    const imports = text.matchAll(/(?:(import type [^;]*?)?from |(typeof )?import\(|import )'(\.[^']+)\.js'/g);
    return [...imports].map(([, type, query, path]) => ({
      path: join(dirname(file), `${path}.ts`),
      isType: Boolean(type ?? query),
    }));
  }
  return [...text.matchAll(/#include "([^"]+)"/g)]
    .flatMap(([, name]) => [join('native', name), join(dirname(file), name)].find(existsSync) ?? [])
    .map((path) => ({ path }));
}

/** Why `file` may not use the dependency, if it may not. */
function objection(file, { path, isType }) {
  const [[top, layer, inLayer], [otherTop, otherLayer, inOtherLayer]] = [file, path].map((each) => each.split('/'));
  if (otherTop === 'workers' && !isType) return 'a task file is an entry, and only its types may be imported';
  if (!Object.hasOwn(LAYERS, top) || inLayer === undefined) return undefined;
  const order = LAYERS[top].split(' ');
  if (!order.includes(layer)) return `${top}/${layer} is missing from the layers in scripts/check-layers.js`;
  const isBelow = otherTop === top && inOtherLayer && order.indexOf(otherLayer) <= order.indexOf(layer);
  return isBelow ? undefined : 'that is not a lower layer';
}

/** The C++ standard library's headers, which have no extension, Node-API's, CUDA's, and the compiler's own for x64. */
const PORTABLE_HEADER =
  /^(?:[a-z_]+|(?:napi|node_api|js_native_api)\w*\.h|cuda\w*\.h|immintrin\.h|(?:cub|cuda|thrust)\/.+)$/;

/** The headers of native/platform may include none either, since other folders would reach the system through them. */
function systemIncludesOf(file) {
  if (!file.startsWith('native/') || /^native\/platform\/.+\.cc$/.test(file)) return [];
  return [...readFileSync(file, 'utf8').matchAll(/^\s*#\s*include\s*<([^>]+)>/gm)]
    .filter(([, name]) => !PORTABLE_HEADER.test(name))
    .map(([, name]) => `${file} includes <${name}>, but only a .cc file in native/platform may call the system.`);
}

function findCycle(graph) {
  const finished = new Set();
  const visit = (file, trail) => {
    if (trail.includes(file)) return [...trail.slice(trail.indexOf(file)), file];
    if (finished.has(file)) return undefined;
    for (const { path } of graph.get(file) ?? []) {
      const cycle = visit(path, [...trail, file]);
      if (cycle) return cycle;
    }
    finished.add(file);
    return undefined;
  };
  return [...graph.keys()].map((file) => visit(file, [])).find(Boolean);
}

process.chdir(root);
const files = FOLDERS.flatMap(filesUnder).filter((file) => /\.(ts|cc|cu|cuh|h)$/.test(file));
const graph = new Map(files.map((file) => [file, dependenciesOf(file)]));
const problems = [...graph].flatMap(([file, dependencies]) =>
  dependencies.flatMap((dependency) => {
    const reason = objection(file, dependency);
    return reason ? `${file} uses ${dependency.path}, but ${reason}.` : [];
  }),
);
problems.push(...files.flatMap(systemIncludesOf));
const cycle = findCycle(graph);
if (cycle) problems.push(`these files form a cycle: ${cycle.join(' → ')}`);
if (problems.length > 0) fail(problems.join('\nuvec: '));
console.log(`${files.length} files keep to the layers, and form no cycle.`);
