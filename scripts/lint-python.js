// Runs ruff and mypy, from conda-forge, on the Python files that have type annotations. Tests get ruff only.
import { join } from 'node:path';
import { condaPrefix } from './conda.js';
import { run } from './shell.js';

const FILES = [
  'python/uvec_client.py',
  'examples/pytorch/classify.py',
  'bench/peers/python/handover.py',
  'bench/peers/python/files.py',
  'bench/peers/python/compute.py',
  'bench/peers/python/array_jobs.py',
  'bench/peers/python/product_jobs.py',
  'bench/peers/python/program_jobs.py',
  'examples/beside-pytorch/programs.py',
  'bench/peers/python/numba_loops.py',
  'bench/peers/python/cupy_jobs.py',
  'bench/peers/python/torch_growth.py',
  ...['answering', 'survey', 'survey_library', 'survey_numpy', 'survey_cupy', 'survey_torch', 'survey_numba'].map(
    (name) => `bench/peers/python/${name}.py`,
  ),
];
const TESTS = ['test/ops/oracle.py', 'test/ops/products.py'];

const bin = join(condaPrefix('python-lint', ['ruff', 'mypy']), 'bin');
run(join(bin, 'ruff'), ['check', '--no-cache', '--line-length=120', ...FILES, ...TESTS]);
run(join(bin, 'ruff'), ['format', '--no-cache', '--line-length=120', '--check', ...FILES, ...TESTS]);
run(join(bin, 'mypy'), ['--strict', '--ignore-missing-imports', '--cache-dir=.cache/mypy', ...FILES]);
