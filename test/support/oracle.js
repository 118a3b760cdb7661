// What V8 makes of an `each` kernel. Under `precision: 'float32'` it runs a copy with the roundings and the fused products
// put in, which is the compiler's graph, node by node.
import { BUILT_INS } from '../../dist/src/kernel/built-ins.js';
import { recordsIn } from '../../dist/src/kernel/each-records.js';
import { elementLayout } from '../../dist/src/types/elements.js';
import { argumentBytes, callsOf, compiledOf } from './compiled.js';

const REAL = { Atomics, BigInt, BigInt64Array, BigUint64Array };
const isBig = (array) => array instanceof REAL.BigInt64Array || array instanceof REAL.BigUint64Array;
const TARGET = Symbol('target');

/** A bigint out of bounds is 0n. */
const withZeros = (array) =>
  isBig(array)
    ? new Proxy(array, {
        get: (_, key) => (key === TARGET ? array : key === Symbol.iterator ? [][key] : (array[key] ?? 0n)),
        set: (_, key, value) => !(key in array) || Reflect.set(array, key, value),
      })
    : array;

/** Out of bounds they do nothing, and give 0. */
const ATOMICS = Object.fromEntries(
  'add sub and or xor exchange compareExchange load store'.split(' ').map((name) => [
    name,
    (given, index, ...operands) => {
      const array = given[TARGET] ?? given;
      if ((Math.trunc(index) || 0) in array) return REAL.Atomics[name](array, index, ...operands);
      return name === 'store' ? REAL.Atomics.store(new array.constructor(1), 0, ...operands) : isBig(array) ? 0n : 0;
    },
  ]),
);

const toBigint = (value) =>
  typeof value === 'bigint' ? value : REAL.BigInt(Number.isFinite(+value) ? Math.trunc(value) : 0);

/** The globals that differ in a kernel. */
const GLOBALS = {
  Atomics: ATOMICS,
  BigInt: Object.assign(toBigint, { asIntN: BigInt.asIntN, asUintN: BigInt.asUintN }),
  ...Object.fromEntries(
    [BigInt64Array, BigUint64Array].map((Class) => [
      Class.name,
      new Proxy(Class, { construct: (_, args) => withZeros(new Class(...args)) }),
    ]),
  ),
};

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
  ...BUILT_INS,
  from: toBigint,
  fromBig: Number,
  asIntN: (a, bits) => BigInt.asIntN(Number(bits), a),
  asUintN: (a, bits) => BigInt.asUintN(Number(bits), a),
  asIndex: (a, length) => (Number.isInteger(a) && !(a >= length) && a >= 0 ? a : NaN),
  lane: () => 0,
  stride: () => 1,
  barrier() {},
  reduce: (a) => a,
  '!': (a) => !a,
  isNaN: Number.isNaN,
  isFinite: Number.isFinite,
  toNumber: Number,
  negate: (a) => -a,
  refine: (a) => a,
  select: (when, yes, no) => (when ? yes : no),
  fma: fusedSingle,
  rsqrt: (a) => 1 / Math.fround(Math.sqrt(a)),
  load: (array, index) => array[typeof index === 'number' ? index : -1],
  store(array, index, value) {
    if (typeof index === 'number') array[index] = value;
  },
};

const classOf = (element) => globalThis[element === 'clamped' ? 'Uint8ClampedArray' : elementLayout(element).arrayName];

/** All of an array's bytes as elements of a type. */
const viewOf = (array, dtype) => withZeros(new (REAL[classOf(dtype).name] ?? classOf(dtype))(array.buffer));

function graphFunction(compiled, bytes, arrays) {
  const { blocks, parameters } = compiled.program;
  const argument = ({ place, element, array }) => {
    const [{ name, offset }, layout] = [parameters[place.parameter], elementLayout(element)];
    const read = (_, at = 0) => layout.read(bytes, offset + place.offset + at * layout.size);
    if (!array) return read();
    return array.space === 'global' ? viewOf(arrays[name], element) : Array.from({ length: array.length }, read);
  };
  return (i) => {
    const values = new Map();
    const compute = (node) => {
      const { op, name } = node;
      const inputs = node.inputs.map((input) => values.get(input));
      if (op === 'constant' || op === 'index' || op === 'argument')
        return op === 'index' ? i : op === 'constant' ? node.value : argument(node);
      if (op === 'table')
        return new Proxy(node.values, { get: (all, key) => all[key] ?? (typeof all[0] === 'bigint' ? 0n : undefined) });
      if (op === 'local') return new (classOf(node.array.element))(node.array.length);
      if (op === 'length') return inputs[0].length / (node.inputs[0].array.perRecord ?? 1);
      if (op === 'big' && (name === '/' || name === '%') && inputs[1] === 0n) return 0n;
      const operation = OPERATIONS[op === 'big' || op === 'compare' ? name : op] ?? Math[name ?? op];
      const result = (op === 'atomic' ? ATOMICS[name] : operation)(...inputs);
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
  const [given, arrays] = [{}, {}];
  for (const { name, dtype, access, offset } of compiled.program.parameters) {
    if (access === 'value') {
      given[name] = elementLayout(dtype).read(bytes, offset);
      continue;
    }
    const array = args[name].slice();
    const elementsOf = (type) => ({ elements: viewOf(array, type), elementBytes: elementLayout(type).size });
    arrays[name] = array;
    given[name] = dtype.size
      ? recordsIn({ elementsOf, outOfBounds() {} }, dtype, array.byteLength / dtype.size, dtype.size, 0, name)
      : withZeros(Object.defineProperties(array.subarray(), IGNORED));
  }
  const placeOf = (i) => threads.map((size, axis) => Math.floor(i / callsOf([1, ...threads.slice(axis + 1)])) % size);
  const [graph, third] = [byGraph && graphFunction(compiled, bytes, arrays), { ...BUILT_INS, ...definition.helpers }];
  try {
    Object.assign(globalThis, GLOBALS);
    for (let i = 0; i < callsOf(threads); i++)
      graph ? graph(i) : definition.each(Array.isArray(threads) ? placeOf(i) : i, given, third);
  } finally {
    Object.assign(globalThis, REAL);
  }
  return arrays;
}
