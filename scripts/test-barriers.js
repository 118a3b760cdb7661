// Runs kernels with nested loops and shared updates, and those of uvec/ops, on a GPU under compute-sanitizer, which must be on the PATH.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { kernel } from 'uvec';
import { matmul, nearest } from 'uvec/ops';
import { forced } from '../dist/lib/internals.js';
import { runArrayPrograms } from '../test/support/array-programs.js';
import { argumentsFor, NESTED_KERNELS, NESTED_PARAMS, SIZES } from '../test/support/nested-kernels.js';
import { PRODUCT_TYPES, ProductCases } from '../test/support/product-cases.js';
import { randomProgram, runOn } from '../test/support/random-programs.js';
import { fail } from './shell.js';

const PROGRAMS = 60;

function launchProducts() {
  const source = new ProductCases(1);
  for (const [tiling, dtype] of [...PRODUCT_TYPES, ...PRODUCT_TYPES].entries()) {
    forced.tiling = tiling < PRODUCT_TYPES.length ? 0 : tiling;
    for (const { op, inputs, options } of [
      source.matmul(dtype, [141, 267, 329]),
      source.nearest(dtype, [70, 700, 200]),
    ])
      ({ matmul, nearest })[op](...inputs, { ...options, device: 'cuda:0' });
  }
}

function launchAll() {
  launchProducts();
  runArrayPrograms('cuda:0');
  for (const body of Object.values(NESTED_KERNELS)) {
    const each = new Function('i', `{ ${Object.keys(NESTED_PARAMS)} }`, 'helpers', body);
    const program = { params: NESTED_PARAMS, kernel: kernel({ name: 'nested', params: NESTED_PARAMS, each }) };
    for (const [calls, n] of SIZES) runOn('cuda:0', { ...program, args: argumentsFor(calls, n) }, Math.min(calls, 300));
  }
  for (let seed = 0, left = PROGRAMS; left > 0; seed++) {
    const program = randomProgram(seed);
    if (!/parallel\w+\(/.test(program.text)) continue;
    runOn('cuda:0', program, program.calls);
    left--;
  }
}

if (process.argv[2] === '--launch') launchAll();
else {
  for (const tool of ['racecheck', 'synccheck', 'memcheck']) {
    const options = [`--tool=${tool}`, '--error-exitcode=1', '--report-api-errors=no'];
    const command = [...options, process.execPath, fileURLToPath(import.meta.url), '--launch'];
    const { status, error } = spawnSync('compute-sanitizer', command, { stdio: 'inherit' });
    if (status !== 0) fail(error ? `compute-sanitizer did not start: ${error.message}` : `${tool} has found errors.`);
  }
}
