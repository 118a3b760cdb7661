// Runs the PTX of a compiled kernel without a GPU, so that CI sees what the compiler's output computes. It knows only the
// instructions that the compiler emits, and takes the functions of math.cu from JavaScript. A thread runs until it has to
// wait for others, and the last thread runs first, so a barrier that is missing shows as a wrong result.

import { readFileSync } from 'node:fs';
import { blocksOf } from '../../dist/src/compiler/compiler.js';
import { SmallFloat } from '../../dist/src/types/small-floats.js';
import { argumentBytes, callsOf, compiledOf, finished } from './compiled.js';
import { fusedSingle } from './oracle.js';

export const MATH_PTX = readFileSync(new URL('../../src/compiler/generated/math.ptx', import.meta.url), 'utf8');
const scratch = new DataView(new ArrayBuffer(8));
const [HALF, BFLOAT] = [new SmallFloat(10), new SmallFloat(7)];
/** The threads stride over the calls. */
const [MOST_BLOCKS, THREADS] = [2, 40];

// Integers are bigints, floats are numbers and predicates are booleans.
const isFloat = (type) => type[0] === 'f';
const bitsOf = (type) => Number(type.slice(1));

function as(type, value) {
  if (type === 'pred') return Boolean(value);
  if (isFloat(type)) return type === 'f32' ? Math.fround(value) : value;
  return type[0] === 's' ? BigInt.asIntN(bitsOf(type), value) : BigInt.asUintN(bitsOf(type), value);
}

function reinterpret(value, bits) {
  if (typeof value === 'number') scratch[`setFloat${bits}`](0, value);
  else scratch.setBigUint64(0, BigInt.asUintN(64, value << BigInt(64 - bits)));
  return typeof value === 'number' ? scratch.getBigUint64(0) >> BigInt(64 - bits) : scratch[`getFloat${bits}`](0);
}

const bitsIn = (value, bits) => (typeof value === 'number' ? reinterpret(value, bits) : BigInt.asUintN(bits, value));

function nearestEven(x) {
  const nearest = Math.round(x);
  return Math.abs(x % 1) === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

const ROUNDINGS = { rzi: Math.trunc, rmi: Math.floor, rpi: Math.ceil, rni: nearestEven };

function convert(mode, to, from, value) {
  if (!isFloat(from)) {
    if (to !== 'f32') return isFloat(to) ? Number(value) : value;
    // Rounding to odd first keeps a long integer from being rounded twice.
    return Math.fround(Number(value > 2n ** 40n && value % 2048n ? (value | 2048n) & ~2047n : value));
  }
  const rounded = (ROUNDINGS[mode] ?? Number)(value);
  if (isFloat(to)) return rounded;
  const top = 1n << BigInt(bitsOf(to) - 1);
  if (Number.isNaN(value)) return from === 'f64' || to === 's64' ? top : 0n;
  const [least, most] = to[0] === 's' ? [-top, top - 1n] : [0n, 2n * top - 1n];
  return rounded <= least ? least : rounded >= most ? most : BigInt(rounded);
}

const eitherUnlessNaN = (a, b, result) => (Number.isNaN(a) ? b : Number.isNaN(b) ? a : result);
const ofPredicates = (logical, bitwise) => (a, b) => (typeof a === 'boolean' ? logical(a, b) : bitwise(a, b));

const OPERATIONS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => (b === 0n ? -1n : a / b),
  rem: (a, b) => (b === 0n ? -1n : a % b),
  neg: (a) => -a,
  abs: (a) => (typeof a === 'number' ? Math.abs(a) : a < 0n ? -a : a),
  min: (a, b) => (typeof a === 'number' ? eitherUnlessNaN(a, b, Math.min(a, b)) : [b, a][Number(a < b)]),
  max: (a, b) => (typeof a === 'number' ? eitherUnlessNaN(a, b, Math.max(a, b)) : [b, a][Number(a > b)]),
  sqrt: Math.sqrt,
  rsqrt: (a) => 1 / Math.fround(Math.sqrt(a)),
  // On doubles, the compiler's only product is exact.
  fma: (a, b, c) => a * b + c,
  copysign: (sign, a) => (sign < 0 || Object.is(sign, -0) ? -Math.abs(a) : Math.abs(a)),
  not: (a) => !a,
  and: ofPredicates(
    (a, b) => a && b,
    (a, b) => a & b,
  ),
  or: ofPredicates(
    (a, b) => a || b,
    (a, b) => a | b,
  ),
  xor: ofPredicates(
    (a, b) => a !== b,
    (a, b) => a ^ b,
  ),
  shl: (a, b) => (b > 64n ? 0n : a << b),
  shr: (a, b) => a >> (b < 0n || b > 64n ? 64n : b),
  exch: (_, b) => b,
  cas: (a, b, c) => (a === b ? c : a),
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  eq: (a, b) => a === b,
  ne: (a, b) => a < b || a > b,
  nan: (a, b) => Number.isNaN(a) || Number.isNaN(b),
};

const FUNCTIONS = {
  fmod: (a, b) => a % b,
  toFloat16: (a) => BigInt(HALF.toBits(a)),
  toBfloat16: (a) => BigInt(BFLOAT.toBits(a)),
};

/** Each region of memory has its number in the bits above 48. An access outside every region throws. */
export class Memory {
  #views = [undefined];

  /** The region's address is as far from a multiple of 16 as `offset` is. */
  add(buffer, offset = 0, length = buffer.byteLength) {
    return (
      (BigInt(this.#views.push([new DataView(buffer, offset, length), offset % 16]) - 1) << 48n) + BigInt(offset % 16)
    );
  }

  access(address, type, value) {
    const [view, phase] = this.#views[Number(address >> 48n)];
    const offset = Number(BigInt.asUintN(48, address)) - phase;
    if (address % BigInt(bitsOf(type) / 8) !== 0n) throw new Error('a misaligned address');
    const isSmall = !isFloat(type) && bitsOf(type) < 64;
    const kind = `${isFloat(type) || isSmall ? '' : 'Big'}${{ f: 'Float', s: 'Int' }[type[0]] ?? 'Uint'}${bitsOf(type)}`;
    if (value !== undefined) return view[`set${kind}`](offset, isSmall ? Number(value) : value, true);
    return isSmall ? BigInt(view[`get${kind}`](offset, true)) : view[`get${kind}`](offset, true);
  }
}

function parseLiteral(text) {
  if (/^0[fd]/.test(text)) return reinterpret(BigInt(`0x${text.slice(2)}`), text[1] === 'f' ? 32 : 64);
  return /^-?\d/.test(text) ? BigInt(text) : undefined;
}

function parse(ptx) {
  const lines = ptx.slice(ptx.lastIndexOf('\n)')).split('\n').slice(0, -2);
  const labels = new Map(lines.map((line, at) => [line.slice(0, -1), at]));
  const instructions = lines.map((line) => {
    const half = /(half}|other}|half), (%\w+); cvt.f32.f16 (%\w+)/.exec(line);
    if (half) return { opcode: ['half', half[1] === 'half}' ? 'high' : 'low'], operands: [half[3], half[2]] };
    const inlined = /\/\/ (%\w+) = uvec_(\w+)_(f\d\d)\((.*)\)$/.exec(line);
    if (inlined) {
      const [, target, name, type, inputs] = inlined;
      return {
        opcode: ['call', name, name.startsWith('to') ? 's32' : type],
        operands: [target, ...inputs.split(', ')],
      };
    }
    const call = /uvec_(\w+)_f\d\d\w*,.* ld\.param\.(\w+) (%\w+)/.exec(line);
    const inputs = [...line.matchAll(/\[in\d\], ([^;]+);/g)].map(([, operand]) => operand);
    if (call) return { opcode: ['call', call[1], call[2]], operands: [call[3], ...inputs] };
    const [, guard, opcode, operands] = /^ +(?:@(!?%\w+) )?(\w[\w.]*) ?(.*);$/.exec(line) ?? [];
    return opcode && { guard, opcode: opcode.split('.'), operands: operands.split(', ') };
  });
  return { labels, instructions };
}

/** It yields where it has to wait for other threads, and is given the result. */
function* runThread({ labels, instructions }, memory, registers) {
  const raw = (operand) => {
    if (!registers.has(operand)) registers.set(operand, parseLiteral(operand));
    if (registers.get(operand) === undefined) throw new Error(`${operand} is read before it is set`);
    return registers.get(operand);
  };
  const address = (operand) =>
    operand
      .slice(1, -1)
      .split('+')
      .reduce((sum, part) => sum + raw(part), 0n);
  for (let at = 0; ; at++) {
    if (!instructions[at]) continue;
    const { guard, opcode, operands } = instructions[at];
    if (guard && (guard[0] === '!' ? raw(guard.slice(1)) : !raw(guard))) continue;
    const [[name, mode], type, [target, ...sources]] = [opcode, opcode.at(-1), operands];
    const read = (operand) => as(type, raw(operand));
    const set = (value, to = type) => registers.set(target, as(to, value));
    if (name === 'ret') return;
    if (name === 'membar') continue;
    // The lanes of a warp come to a store together, so that an update which is not atomic loses some of them.
    if ((name === 'st' || name === 'atom') && mode !== 'local') yield { at, name: 'activemask' };
    if (name === 'barrier' || name === 'activemask')
      registers.set(name === 'barrier' ? '' : target, yield { at, name });
    else if (name === 'bar') yield { at, name, mask: as('u32', raw(target)) };
    else if (name === 'vote') set(yield { at, name, mask: read(sources[1]), value: raw(sources[0]) });
    else if (name === 'shfl')
      set(yield { at, name: opcode[2], mask: read(sources[3]), value: read(sources[0]), by: Number(read(sources[1])) });
    else if (name === 'bra') at = labels.get(target);
    else if (name === 'prefetch') memory.access(address(target), 'u8');
    else if (name === 'st' || name === 'ld') {
      const [start, listed] = name === 'st' ? [address(target), sources[0]] : [address(sources[0]), target];
      const [pack, bytes] = [listed.replace(/[{}]/g, '').split(','), BigInt(bitsOf(type) / 8)];
      if (start % (BigInt(pack.length) * bytes) !== 0n) throw new Error('a misaligned pack');
      for (const [which, part] of pack.entries()) {
        const found = memory.access(start + BigInt(which) * bytes, type, name === 'st' ? read(part) : undefined);
        if (name === 'ld') registers.set(part, as(type, found));
      }
    } else if (name === 'mov' && type[0] === 'b') {
      const [from, to] = [sources[0], target].map((operand) => operand.replace(/[{}]/g, '').split(','));
      const bits = from.reduceRight((high, part) => (high << 32n) | bitsIn(raw(part), bitsOf(type) / from.length), 0n);
      for (const [half, part] of to.entries())
        registers.set(
          part,
          /^%[fd]/.test(part)
            ? reinterpret(bits, bitsOf(type))
            : as(`s${bitsOf(type) / to.length}`, bits >> BigInt(32 * half)),
        );
    } else if (name === 'clz') set(BigInt(bitsOf(type) - (read(sources[0]) ? read(sources[0]).toString(2).length : 0)));
    else if (name === 'mul' && mode === 'hi') set((read(sources[0]) * read(sources[1])) >> BigInt(bitsOf(type)));
    else if (name === 'mov' || name === 'cvta') set(read(sources[0]));
    else if (name === 'selp') set(read(sources[raw(sources[2]) ? 0 : 1]));
    else if (name === 'setp') set(OPERATIONS[mode](...sources.map(read)), 'pred');
    else if (name === 'cvt') set(convert(mode, opcode.at(-2), type, read(sources[0])), opcode.at(-2));
    else if (name === 'mad') set(read(sources[0]) * read(sources[1]) + raw(sources[2]), mode === 'wide' ? 'u64' : type);
    else if (name === 'fma' && type === 'f32') set(fusedSingle(...sources.map(read)));
    else if (name === 'mul' && mode === 'wide') set(read(sources[0]) * read(sources[1]), 's64');
    else if (name === 'half')
      set(HALF.fromBits(Number(as('u16', raw(sources[0]) >> (mode === 'high' ? 16n : 0n)))), 'f32');
    else if (name === 'call') set((FUNCTIONS[mode] ?? Math[mode])(...sources.map(raw)));
    else if (name === 'atom') {
      const before = memory.access(address(sources[0]), type);
      memory.access(address(sources[0]), type, as(type, OPERATIONS[opcode[2]](before, ...sources.slice(1).map(read))));
      set(before);
    } else set(OPERATIONS[name](...sources.map(read)));
  }
}

const SOURCE_LANES = {
  bfly: (lane, by) => lane ^ by,
  up: (lane, by) => lane - by,
  down: (lane, by) => lane + by,
  idx: (_, by) => by,
};

/** The threads that can go on together with this one, if all that it waits for have come. */
function partnersOf(waits, thread) {
  const [{ at, name, mask }, first] = [waits[thread], thread - (thread % 32)];
  const all = name === 'barrier' ? [...waits.keys()] : [...waits.keys()].slice(first, first + 32);
  const isHere = (other) => waits[other]?.at === at;
  if (name === 'activemask') return all.filter(isHere);
  const partners = mask === undefined ? all : all.filter((other) => (mask >> BigInt(other % 32)) & 1n);
  if (!partners.includes(thread)) throw new Error('a thread is not in its own mask');
  return partners.every(isHere) ? partners : undefined;
}

function resultOf(waits, thread, partners) {
  const { name, by } = waits[thread];
  const maskOf = (threads) => threads.reduce((mask, each) => mask | (1n << BigInt(each % 32)), 0n);
  if (name === 'activemask') return maskOf(partners);
  if (name === 'vote') return maskOf(partners.filter((each) => waits[each].value));
  const source = thread - (thread % 32) + SOURCE_LANES[name]?.(thread % 32, by);
  return partners.includes(source) ? waits[source].value : 0x5a5a5a5an;
}

function runBlock(threads) {
  const waits = threads
    .toReversed()
    .map((thread) => thread.next().value)
    .reverse();
  while (waits.some(Boolean)) {
    let partners;
    for (let thread = waits.length - 1; thread >= 0 && !partners; thread--)
      partners = waits[thread] && partnersOf(waits, thread);
    if (!partners) throw new Error('the threads wait for each other at different places');
    const results = partners.map((thread) => resultOf(waits, thread, partners));
    for (const [at, thread] of [...partners.entries()].reverse())
      waits[thread] = threads[thread].next(results[at]).value;
  }
}

/** `symbols` are the names of the parameters, each with its address. */
export function runPtx(ptx, memory, symbols, grid) {
  for (const [, name, list] of ptx.matchAll(/\.b8 (constant\d+)\[\] = {(.*)}/g))
    symbols.push([name, memory.add(Uint8Array.from(list.split(',')).buffer)]);
  const garbage = (size) => memory.add(new Uint8Array(Number(size)).fill(0xa5).buffer);
  const locals = [...ptx.matchAll(/\.b8 (local\d+)\[(\d+)\]/g)];
  const [code, blocks] = [parse(ptx), Math.min(grid.blocks, MOST_BLOCKS)];
  const sharedBytes = /arrays\[(\d+)\]/.exec(ptx)?.[1] ?? 0;
  for (let block = 0; block < blocks; block++) {
    const numbers = {
      '%ctaid.x': block,
      '%nctaid.x': blocks,
      '%ntid.x': grid.threads,
      '%dynamic_smem_size': grid.privateBytes,
    };
    const ofBlock = [...symbols, ...Object.entries(numbers).map(([name, number]) => [name, BigInt(number)])];
    ofBlock.push(['arrays', garbage(sharedBytes)], ['tables', garbage(grid.privateBytes)]);
    const registersOf = (thread) =>
      new Map([...ofBlock, ['%tid.x', BigInt(thread)], ...locals.map(([, name, size]) => [name, garbage(size)])]);
    runBlock(Array.from({ length: grid.threads }, (_, thread) => runThread(code, memory, registersOf(thread))));
  }
}

/** The PTX for a launch. `groupSize` replaces the one that it would choose. */
export function ptxOf({ definition, params, args, groupSize, target = 'gpu' }, threads) {
  const compiled = compiledOf(params, definition);
  const bytes = argumentBytes(compiled, args, threads);
  const chosen = compiled.variants.of(bytes, 'none', target);
  const variant = chosen.groupSize > 1 && groupSize ? { ...chosen, groupSize } : chosen;
  return { compiled, bytes, ...finished(compiled.ptx(variant, 'interpreted', () => MATH_PTX)) };
}

/** Takes and gives what `runOn` of random-programs.js does. */
export function interpret(program, threads) {
  const [{ args }, { compiled, bytes, text: ptx, layout }] = [program, ptxOf(program, threads)];
  const grid = blocksOf(
    layout,
    bytes,
    callsOf(threads),
    { multiprocessors: 1, blockBytes: 2 ** 16, maxBlockThreads: 1024 },
    THREADS,
  );
  const memory = new Memory();
  const vectors = [];
  const symbols = [['calls', memory.add(BigUint64Array.of(BigInt(callsOf(threads))).buffer)]];
  for (const [index, { name, access, offset, size }] of compiled.program.parameters.entries()) {
    if (access !== 'value') {
      // An update of 8 or 16 bits works on the whole word, which a GPU's allocation always has.
      const { constructor: Class, byteLength, length } = args[name];
      vectors.push([name, new Class(new ArrayBuffer(4 * Math.ceil(byteLength / 4)), 0, length)]);
      vectors.at(-1)[1].set(args[name]);
      bytes.setBigUint64(offset, memory.add(vectors.at(-1)[1].buffer), true);
    }
    symbols.push([`argument${index}`, memory.add(bytes.buffer.slice(offset, offset + size))]);
  }
  runPtx(ptx, memory, symbols, grid);
  return Object.fromEntries(vectors);
}
