// Generated structs against what compilers make of the same declarations. UVEC_TEST_SEED picks others.
import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { array, type DType, kernel, pointer, type StructType, span, struct, UVec } from 'uvec';
import { expect, test } from 'vitest';
import { gpus } from '../support/devices.js';
import { seed } from '../support/sequences.js';

const C_SCALARS = {
  int8: 'signed char',
  uint8: 'unsigned char',
  int16: 'short',
  uint16: 'unsigned short',
  int32: 'int',
  uint32: 'unsigned',
  int64: 'long long',
  uint64: 'unsigned long long',
  float16: 'unsigned short',
  bfloat16: 'unsigned short',
  float32: 'float',
  float64: 'double',
};

const scalar = fc.constantFrom(...(Object.keys(C_SCALARS) as DType[]));

function structs(depth: number): fc.Arbitrary<StructType> {
  const inner = depth === 0 ? scalar : fc.oneof(scalar, structs(depth - 1));
  const member = fc.oneof(
    { arbitrary: inner, weight: 6 },
    { arbitrary: fc.tuple(inner, fc.integer({ min: 1, max: 5 })).map(([of, length]) => array(of, length)), weight: 3 },
    { arbitrary: scalar.map((to) => pointer(to)), weight: 1 },
    { arbitrary: scalar.map((of) => span(of)), weight: 1 },
  );
  return fc
    .array(member, { minLength: 1, maxLength: 5 })
    .map((members) => struct(Object.fromEntries(members.map((type, index) => [`m${index}`, type]))));
}

const declarations: string[] = [];
const names = new Map<DType, string>();

/** Declares the type in C++, after those that it needs, and gives its name. */
function declare(type: DType): string {
  if (typeof type === 'string') return C_SCALARS[type];
  const known = names.get(type);
  if (known) return known;
  const name = `Type${names.size}`;
  names.set(type, name);
  declarations.push(definition(type, name));
  return name;
}

function definition(type: Exclude<DType, string>, name: string): string {
  if (type.kind === 'array') return `typedef ${declare(type.of)} ${name}[${type.length}];`;
  if (type.kind === 'pointer') return `typedef ${declare(type.to)}* ${name};`;
  if (type.kind === 'span') return `struct ${name} { ${declare(type.of)}* data; unsigned long long length; };`;
  const members = Object.entries(type.members).map(([member, of]) => `${declare(of)} ${member};`);
  return `struct ${name} { ${members.join(' ')} };`;
}

/** C++ expressions, and the values that they must have. */
const facts = fc.sample(fc.oneof(structs(0), structs(2)), { seed, numRuns: 150 }).flatMap((type) => {
  const name = declare(type);
  return [
    [`sizeof(${name})`, type.size],
    [`alignof(${name})`, type.alignment],
    ...Object.entries(type.offsets).map(([member, offset]) => [`OFFSET(${name}, ${member})`, offset]),
  ] as [string, number][];
});

test('the generated structs are many, and of several alignments', () => {
  const alignments = facts.filter(([expression]) => expression.startsWith('alignof')).map(([, value]) => value);
  expect(facts.length).toBeGreaterThan(300);
  expect(new Set(alignments).size).toBeGreaterThanOrEqual(3);
});

for (const compiler of ['c++'].filter((command) => spawnSync(command, ['--version']).status === 0)) {
  test(`generated structs are laid out as ${compiler} does`, () => {
    const checks = facts.map(([expression, value]) => `static_assert(${expression} == ${value}, "");`);
    const input = ['#define OFFSET __builtin_offsetof', ...declarations, ...checks].join('\n');
    const outcome = spawnSync(compiler, ['-std=c++11', '-fsyntax-only', '-x', 'c++', '-'], { input, encoding: 'utf8' });
    expect(outcome).toMatchObject({ status: 0, stderr: '' });
  });
}

for (const device of gpus) {
  test(`generated structs are laid out as the compiler for ${device} does`, () => {
    // NVRTC has no offsetof.
    const source = `#define OFFSET(T, member) ((char*)&((T*)out)->member - (char*)out)
      ${declarations.join('\n')}
      extern "C" __global__ void measure(unsigned* out) {
        ${facts.map(([expression], index) => `out[${index}] = (unsigned)${expression};`).join('\n')}
      }`;
    const measure = kernel({ name: 'measure', params: { out: { overwrite: 'uint32' } }, source });
    const out = UVec.zeros('uint32', facts.length, { device });
    measure.launch({ out }, { device, grid: 1, block: 1 });
    expect([...out].map((value, index) => [facts[index][0], value])).toEqual(facts);
  });
}
