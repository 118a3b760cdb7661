// Seeded random `each` programs. Their calls do not race, their loops end, and they use nothing that
// may differ between devices, so every device must give the same bits.
import { array, helper, kernel, struct, UVec } from 'uvec';
import { callsOf, compiledOf } from './compiled.js';
import { Constructs, INNER_SLOTS, OUTSIDE, SUMS } from './random-constructs.js';
import { DTYPES, SLOTS } from './random-statements.js';

/** Fewer than a batch of the CPU's, a whole one, and several with a rest. */
const THREADS = [2, 37, 37, 64, 150, [8, 8], [5, 5, 6]];
const WITH_NESTED_LOOPS = [2, 5, 5, [2, 3], 37];
const COUNTERS = 8;
const BIG_TYPES = ['int64', 'uint64'];

const Shape = struct({ flag: 'uint8', taps: array('int16', 3), inner: struct({ half: 'float16', scale: 'float64' }) });
const Item = struct({ tag: 'uint8', v: array('float32', 3), inner: struct({ h: array('int16', 18), big: 'int64' }) });

/** The first parameter, and the statement that makes `i` of it. */
function placeFor(threads) {
  if (!Array.isArray(threads)) return ['i', ''];
  const names = ['depth', 'row', 'column'].slice(-threads.length);
  return [`[${names}]`, `const i = ${names.reduce((flat, name, axis) => `(${flat}) * ${threads[axis]} + ${name}`)};`];
}

/** A kernel, and arguments for it, with a typed array in place of each vector. */
export function randomProgram(seed) {
  const g = new Constructs(seed);
  const dtype = () => (g.chance(0.5) ? g.pick(['int32', 'uint32', 'uint8', 'float32']) : g.pick(DTYPES));
  const [x0, x1, y0, y1, a, b] = g.times(6, dtype);
  const word = g.pick(['int32', 'uint32']);
  // Arithmetic on a vector of 16-bit floats is refused, and its bits compile to the same code as uint16.
  const asBits = (name) => (name.endsWith('float16') ? 'uint16' : name);
  const params = {
    a,
    x0: { read: asBits(x0) },
    twin: { read: asBits(x0) },
    x1: { read: asBits(x1) },
    b,
    y0: { write: asBits(y0) },
    y1: { write: asBits(y1) },
    n: 'int32',
    shape: Shape,
    trace: { write: 'float64' },
    words: { write: word },
    counters: { write: word },
    big: g.pick(BIG_TYPES),
    bigs: { read: g.pick(BIG_TYPES) },
    wide: { write: g.pick(BIG_TYPES) },
    items: { write: Item },
    others: { read: Item },
    sums: { write: g.sumType },
    inner: { write: 'float64' },
  };
  const helpers = g.times(g.below(3), (index) => [`h${index}`, g.helper(`h${index}`)]);
  const threads = g.pick(g.hasNestedLoops ? WITH_NESTED_LOOPS : THREADS);
  const each = g.each(...placeFor(threads), Object.keys(params));
  const [calls, spare] = [callsOf(threads), g.isTame ? g.pick([300, 3000]) : 0];
  const text = `${OUTSIDE}\nreturn { precision: '${g.precision}', uses: () => [Kind, P, TAPS, spin], helpers: { ${helpers.map(([name, body]) => `${name}: ${body}`).join(',\n')} },\neach: ${each} }`;
  const records = (count) => g.elements('float32', (count * Item.size) / 4);
  const args = {
    a: g.scalar(a),
    b: g.scalar(b),
    n: g.chance(0.8) ? g.pick([1 + g.below(9), 1 + g.below(9), 12, 19]) : g.scalar('int32'),
    shape: {
      flag: g.scalar('uint8'),
      taps: [...g.elements('int16', 3)],
      inner: { half: g.scalar('float16'), scale: g.number() },
    },
    x0: g.elements(x0, calls - 2 + spare),
    twin: g.elements(x0, g.below(5)),
    x1: g.elements(x1, g.below(2 * calls) + spare),
    y0: g.elements(y0, calls * SLOTS - 5),
    y1: g.elements(y1, calls * SLOTS),
    trace: new Float64Array(calls * SLOTS),
    words: g.elements(word, calls * SLOTS),
    counters: g.elements(word, COUNTERS),
    big: g.elements(params.big, 1)[0],
    bigs: g.elements(params.bigs.read, calls + 3),
    wide: g.elements(params.wide.write, 4 * calls),
    items: records(calls - 1),
    others: records(calls + 1),
    sums: g.elements(g.sumType, SUMS).map((value) => (typeof value === 'bigint' ? value : value & 63)),
    inner: new Float64Array(g.hasNestedLoops ? calls * INNER_SLOTS : 0),
  };
  const definition = new Function('helper', text)(helper);
  return {
    seed,
    text,
    params,
    args,
    calls: threads,
    definition,
    // For the PTX interpreter, which is slow with many threads.
    groupSize: calls > 6 ? 8 : g.pick([4, 32, 64]),
    target: g.chance(0.3) ? 'old gpu' : 'gpu',
    kernel: kernel({ name: `program${seed}`, params, ...definition }),
  };
}

/** A program that was saved as text, so that it stays as it is when the generator changes. */
export function savedProgram(text) {
  const {
    params,
    args,
    definition,
    calls = 37,
  } = new Function('Shape', 'Item', 'helper', `return ${text}`)(Shape, Item, helper);
  return { text, params, args, calls, definition, kernel: kernel({ name: 'saved', params, ...definition }) };
}

/** A GPU's is not exact. */
export const hasInverseRoot = ({ params, definition }) =>
  definition.precision === 'float32' &&
  compiledOf(params, definition).program.blocks.some(({ nodes }) => nodes.some(({ op }) => op === 'rsqrt'));

/** Gives the elements of every vector afterwards. Each lies between two others in one vector, which must stay as they are. */
export function runOn(device, { kernel, params, args }, threads) {
  const vectors = Object.entries(args)
    .filter(([, value]) => ArrayBuffer.isView(value))
    .map(([name, { buffer, byteLength, BYTES_PER_ELEMENT }]) => {
      const [dtype] = Object.values(params[name]);
      const size = dtype.size ?? BYTES_PER_ELEMENT;
      const bytes = new Uint8Array(byteLength + 2 * size).fill(1);
      bytes.set(new Uint8Array(buffer), size);
      const whole = UVec.from(bytes);
      return { name, size, whole, view: whole.view(size, size + byteLength).reinterpret(dtype) };
    });
  kernel.launch({ ...args, ...Object.fromEntries(vectors.map(({ name, view }) => [name, view])) }, { device, threads });
  const results = vectors.map(({ name, size, whole }) => {
    const bytes = whole.toTypedArray();
    if ([...bytes.subarray(0, size), ...bytes.subarray(-size)].some((byte) => byte !== 1))
      throw new Error(`an element beside ${name} has changed`);
    return [name, new args[name].constructor(bytes.slice(size, -size).buffer)];
  });
  return Object.fromEntries(results);
}

/** The first element that is not the same in both, where all NaNs are the same and the zeros are not. */
export function firstDifference(found, expected) {
  for (const [name, elements] of Object.entries(expected)) {
    const at = elements.findIndex((value, index) => !Object.is(value, found[name][index]));
    const shown = (value) => (Object.is(value, -0) ? '-0' : value);
    if (at >= 0) return `${name}[${at}] is ${shown(found[name][at])}, not ${shown(elements[at])}`;
  }
  return undefined;
}
