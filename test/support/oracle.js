// What V8 makes of an `each` kernel. Under `precision: 'float32'` it runs a copy with the roundings and the fused products
// put in, which is the compiler's graph, node by node.
import { elementLayout } from '../../dist/src/types/elements.js';
import { SmallFloat } from '../../dist/src/types/small-floats.js';
import { argumentBytes, compiledOf } from './compiled.js';

const [HALF, BFLOAT] = [new SmallFloat(10), new SmallFloat(7)];
const CONVERSIONS = {
  fromFloat16: (bits) => HALF.fromBits(bits & 0xffff),
  fromBfloat16: (bits) => BFLOAT.fromBits(bits & 0xffff),
  toFloat16: (value) => HALF.toBits(Number(value)),
  toBfloat16: (value) => BFLOAT.toBits(Number(value)),
};

/** Out of bounds they do nothing, and give 0. */
const ATOMICS = Object.fromEntries(
  'add sub and or xor exchange compareExchange'
    .split(' ')
    .map((name) => [
      name,
      (array, index, ...operands) => ((Math.trunc(index) || 0) in array ? Atomics[name](array, index, ...operands) : 0),
    ]),
);

/** A vector keeps nothing under these keys. */
const IGNORED = Object.fromEntries(['undefined', 'true', 'false'].map((key) => [key, { get() {}, set() {} }]));

/** `a * b + c` for singles, rounded once. The product is exact, and the sum is rounded to odd on the way. */
export function fusedSingle(a, b, c) {
  const [product, sum] = [a * b, a * b + c];
  const lost = product - (sum - (sum - product)) + (c - (sum - product));
  if (!Number.isFinite(sum) || lost === 0) return Math.fround(sum);
  const bits = new BigInt64Array(Float64Array.of(sum).buffer);
  if (bits[0] % 2n === 0n) bits[0] += lost > 0 === sum > 0 ? 1n : -1n;
  return Math.fround(new Float64Array(bits.buffer)[0]);
}

const OPERATIONS = {
  ...Object.fromEntries(
    '+ - * / % & | ^ << >> >>> < <= > >= == ==='
      .split(' ')
      .map((op) => [op, new Function('a', 'b', `return a ${op} b`)]),
  ),
  ...CONVERSIONS,
  '!': (a) => !a,
  isNaN: Number.isNaN,
  isFinite: Number.isFinite,
  toNumber: Number,
  negate: (a) => -a,
  refine: (a) => a,
  select: (when, yes, no) => (when ? yes : no),
  fma: fusedSingle,
  rsqrt: (a) => 1 / Math.fround(Math.sqrt(a)),
  length: (array) => array.length,
  load: (array, index) => (typeof index === 'number' ? array[index] : undefined),
  store(array, index, value) {
    if (typeof index === 'number') array[index] = value;
  },
};

const classOf = (element) => globalThis[element === 'clamped' ? 'Uint8ClampedArray' : elementLayout(element).arrayName];

function graphFunction(compiled, bytes, given) {
  const { blocks, parameters } = compiled.program;
  const argument = ({ place, element, array }) => {
    const [{ name, offset }, layout] = [parameters[place.parameter], elementLayout(element)];
    const read = (_, at = 0) => layout.read(bytes, offset + place.offset + at * layout.size);
    return !array ? read() : array.space === 'global' ? given[name] : Array.from({ length: array.length }, read);
  };
  return (i) => {
    const values = new Map();
    const compute = (node) => {
      const { op, name } = node;
      const inputs = node.inputs.map((input) => values.get(input));
      if (op === 'constant' || op === 'index' || op === 'argument')
        return op === 'index' ? i : op === 'constant' ? node.value : argument(node);
      if (op === 'local') return new (classOf(node.array.element))(node.array.length);
      const result = (op === 'atomic' ? ATOMICS[name] : (OPERATIONS[op] ?? Math[name ?? op]))(...inputs);
      return node.isSingle && op !== 'refine' ? Math.fround(result) : result;
    };
    for (let block = blocks[0], from; block; ) {
      const phis = block.nodes.filter(({ op }) => op === 'phi');
      const passed = phis.map(({ inputs }) => values.get(inputs[block.predecessors.indexOf(from)]));
      for (const [at, phi] of phis.entries()) values.set(phi, passed[at]);
      for (const node of block.nodes) if (node.op !== 'phi') values.set(node, compute(node));
      const { exit } = block;
      [from, block] = [block, exit.kind === 'branch' ? (values.get(exit.condition) ? exit.yes : exit.no) : exit.to];
    }
  };
}

/** Takes and gives what `runOn` of random-programs.js does. `byGraph` is the default under `precision: 'float32'`. */
export function runInV8({ params, args, definition }, threads, byGraph = definition.precision === 'float32') {
  const compiled = compiledOf(params, definition);
  const bytes = argumentBytes(compiled, args, threads);
  const given = {};
  for (const { name, dtype, access, offset } of compiled.program.parameters)
    given[name] =
      access === 'value'
        ? elementLayout(dtype).read(bytes, offset)
        : Object.defineProperties(args[name].slice(), IGNORED);
  const remade = (fn) => new Function('Atomics', `return ${fn}`)(ATOMICS);
  const helpers = Object.fromEntries(
    Object.entries(definition.helpers ?? {}).map(([name, helper]) => [name, remade(helper)]),
  );
  const each = byGraph ? graphFunction(compiled, bytes, given) : remade(definition.each);
  for (let i = 0; i < threads; i++) each(i, given, { ...CONVERSIONS, ...helpers });
  const vectors = Object.entries(given).filter(([name]) => ArrayBuffer.isView(args[name]));
  return Object.fromEntries(vectors.map(([name, elements]) => [name, elements.constructor.from([1, ...elements, 1])]));
}
