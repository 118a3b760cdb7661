// Checks the compiler of `each` on seeded random programs, spread over processes. In one process, the driver would compile one at a time.
import { execFileSync, fork } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { kernel } from 'uvec';
import { native, OperationPlan } from '../dist/lib/internals.js';
import { tileKernel } from '../dist/src/ops/products/tile-kernel.js';
import { runArrayPrograms } from '../test/support/array-programs.js';
import { runInV8 } from '../test/support/oracle.js';
import { interpret, ptxOf } from '../test/support/ptx-interpreter.js';
import { firstDifference, hasInverseRoot, randomProgram, runOn } from '../test/support/random-programs.js';
import { tileDescriptions } from '../test/support/tile-descriptions.js';
import { condaPrefix } from './conda.js';
import { fail } from './shell.js';

const USAGE = `usage: npm run test:programs -- WAY [--count=N] [--first=SEED] [--jobs=N] [--set=NAME]
  ptxas        assembles their PTX, and that of Math and of uvec/ops, for the oldest and a recent architecture
  interpreter  runs their PTX in JavaScript, and compares the results with V8's
  cpu          runs their bytecode, and compares likewise. --set is baseline, avx2, avx512 or one-lane
  cuda:N       runs them on that GPU, and compares the results with V8's`;

function assemble(ptxas, ptx, architecture) {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-ptx-'));
  try {
    writeFileSync(join(folder, 'in.ptx'), ptx);
    const args = [`--gpu-name=${architecture}`, '--warning-as-error', '--output-file=out.cubin', 'in.ptx'];
    execFileSync(ptxas, args, { cwd: folder, stdio: 'pipe' });
    return undefined;
  } catch (error) {
    return String(error.stderr ?? error);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function assembleMath(ptxas) {
  const names = Object.getOwnPropertyNames(Math).filter(
    (name) => /^[a-z]/.test(name) && !/random|sumPrecise/.test(name),
  );
  const each = new Function('i', '{ x }', names.map((name) => `x[i] = Math.${name}(x[i], x[0]);`).join('\n'));
  for (const precision of ['float32', 'float64']) {
    const { ptx } = kernel({ name: 'math', params: { x: { write: precision } }, precision, each });
    const problem = assemble(ptxas, ptx, 'sm_50') ?? assemble(ptxas, ptx, 'sm_90');
    if (problem) fail(`the functions of Math in ${precision}: ${problem}`);
  }
}

/** The host's plans are made for each kind of GPU, and their kernels are assembled instead of launched. */
function assembleOperations(ptxas) {
  const { get: hostPlanner } = Object.getOwnPropertyDescriptor(OperationPlan.prototype, 'planner');
  const [limits, seen] = [{ multiprocessors: 16, blockBytes: 48 * 1024 }, new Set()];
  for (const [target, architecture] of Object.entries({ 'old gpu': 'sm_50', gpu: 'sm_90' })) {
    const check = ({ key, generate }) => {
      const problem = !seen.has(key) && assemble(ptxas, generate().ptx, architecture);
      if (problem) fail(`the kernel ${key}: ${problem}`);
      seen.add(key);
    };
    Object.defineProperty(OperationPlan.prototype, 'planner', {
      get() {
        // A plan without any launch would leave its verdict unset.
        const add = (launch) => this.addCall(() => check(launch));
        return { ...hostPlanner.call(this), target, limits, add };
      },
    });
    OperationPlan.forgetKept();
    runArrayPrograms('cpu');
  }
  console.log(`${seen.size} kernels of uvec/ops were assembled`);
}

/** Each tiling of each kind of GPU, for each type. The ways to load and to end take turns. */
function assembleProducts(ptxas) {
  const architectures = { 50: 'sm_50', 86: 'sm_86', 90: 'sm_90a' };
  for (const [gpu, description] of tileDescriptions()) {
    const problem = assemble(ptxas, tileKernel(description).ptx, architectures[gpu.capability]);
    if (problem) fail(`the kernel ${JSON.stringify(description)}: ${problem}`);
  }
}

function problemWith(program, { way, ptxas }) {
  const { calls, target } = program;
  if (ptxas) return assemble(ptxas, ptxOf(program, calls).text, target === 'gpu' ? 'sm_90' : 'sm_50');
  if (way.startsWith('cuda') && hasInverseRoot(program)) return undefined;
  const found = way === 'interpreter' ? interpret(program, calls) : runOn(way, program, calls);
  return firstDifference(found, runInV8(program, calls));
}

function work(job) {
  if (job.set && !native.kernels.useInstructionSet(job.set))
    fail(`this processor cannot run the instruction set ${job.set}.`);
  for (let seed = job.first; seed < job.end; seed += job.step) {
    try {
      const problem = problemWith(randomProgram(seed), job);
      if (problem) throw problem;
    } catch (problem) {
      console.error(`seed ${seed}: ${problem.stack ?? problem}`);
      process.exitCode = 1;
    }
  }
}

async function main() {
  const options = Object.fromEntries(['count', 'first', 'jobs', 'set'].map((name) => [name, { type: 'string' }]));
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [count, first, step] = [values.count ?? 200, values.first ?? 0, values.jobs ?? availableParallelism()].map(
    Number,
  );
  const [way] = positionals;
  if (!/^(ptxas|interpreter|cpu|cuda:\d+)$/.test(way) || !(count > 0 && first >= 0 && step > 0)) fail(USAGE);
  // As old as the PTX's version, so that it takes nothing that the oldest supported driver would refuse.
  const ptxas = way === 'ptxas' && join(condaPrefix('ptxas-12.0', ['cuda-nvcc-tools=12.0.76']), 'bin/ptxas');
  if (ptxas) for (const assembleAll of [assembleMath, assembleOperations, assembleProducts]) assembleAll(ptxas);
  const exits = Array.from({ length: step }, (_, index) => {
    const job = { way, ptxas, set: values.set, first: first + index, end: first + count, step };
    const env = { ...process.env, CUDA_CACHE_DISABLE: '1' };
    return new Promise((resolve) => fork(new URL(import.meta.url), [JSON.stringify(job)], { env }).on('exit', resolve));
  });
  if ((await Promise.all(exits)).some((code) => code !== 0))
    fail('some programs failed. randomProgram(seed).text shows one.');
  console.log(`${count} programs from seed ${first} passed: ${way}`);
}

if (process.send) work(JSON.parse(process.argv[2]));
else await main();
