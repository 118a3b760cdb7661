// Prints a kernel as the bytecode that the addon runs: it gives each value a register, and encodes the instructions.
// native/kernels/each/bytecode.h describes the result. Instructions go by name, so the two sides share no numbers.
import { contentsOf, type Kernel, type Memory, sizeOf, type Value, type Work } from '../ir/ir.js';
import { varyingValues } from '../ir/spread.js';
import { LANES } from '../js/access/rows.js';
import { type Instruction, type Line, type Operand, Point, select } from './cpu-select.js';

export interface Bytecode {
  /** Such as `add.f64:dds`: after the colon, a letter for each operand. */
  readonly names: readonly string[];
  /** For each instruction: its index among `names`, and its operands. The setup comes first, then a call. */
  readonly code: Int32Array;
  readonly memories: readonly {
    space: Memory['space'];
    place: number;
    elementBytes: number;
    length: number;
    reduction: string;
    contents: Uint8Array;
  }[];
  readonly registerBytes: number;
  /** For each call, about as many bytes as a copy would move in its time at most. It is `Infinity` if there is a loop. */
  readonly cost: number;
  /** Its calls must be made one after the other, since one may wait for another. */
  readonly isSequential: boolean;
  readonly staysOnOneCore: boolean;
  /** The lanes of a batch are the inner calls of one call. */
  readonly hasGroups: boolean;
}

/** The addon sets the first two registers, and reads the third after the setup. */
const SPECIAL_REGISTERS: Partial<Record<Value['op'], number>> = { first: 0, lanes: 8, width: 16 };

const isInstruction = (line: Line): line is Instruction => 'name' in line;
const isValue = (operand: Operand): operand is Value => typeof operand === 'object' && 'op' in operand;

function* withoutUnused(lines: readonly Line[]): Work<Line[]> {
  const [used, kept] = [new Set<Operand>(), [] as Line[]];
  for (let at = lines.length - 1; at >= 0; at--) {
    const line = lines[at];
    if (isInstruction(line) && line.result && !used.has(line.result)) continue;
    for (const operand of isInstruction(line) ? line.operands : []) used.add(operand);
    kept.push(line);
    yield;
  }
  return kept.reverse();
}

/** A value for a loop's next round is computed in its parameter's register, if that is no longer needed by then. */
function* coalesce(lines: readonly Line[], varying: ReadonlySet<Value>): Work<Map<Value, Value>> {
  const [homes, setAt, lastAt] = [new Map<Value, Value>(), new Map<Value, number>(), new Map<Operand, number>()];
  for (const [at, line] of lines.entries()) {
    if (!isInstruction(line)) continue;
    const [parameter, next] = line.operands as Value[];
    const mayShare =
      line.name.startsWith('carry') && next.depth === parameter.depth && varying.has(next) === varying.has(parameter);
    if (mayShare && !homes.has(next) && (lastAt.get(parameter) as number) <= (setAt.get(next) ?? -1))
      homes.set(next, parameter);
    for (const operand of line.operands) lastAt.set(operand, at);
    if (line.result) setAt.set(line.result, at);
    yield;
  }
  return homes;
}

/** The lines from the first use of a value to its last. One that a loop uses from outside lasts through all of it. */
function* lifetimes(
  lines: readonly Line[],
  homeOf: (value: Value) => Value,
): Work<Map<Value, [number, { end: number }]>> {
  const spans = new Map<Value, [number, { end: number }]>();
  const loops: { begin: number; end: number }[] = [];
  for (const [at, line] of lines.entries()) {
    if ('opens' in line) loops[line.opens] = { begin: at, end: Infinity };
    else if ('closes' in line) (loops.splice(line.closes)[0] as { end: number }).end = at;
    for (const value of isInstruction(line) ? line.operands.filter(isValue).map(homeOf) : []) {
      const around = loops[value.depth + 1] ?? { begin: at, end: at };
      spans.set(value, [Math.min(spans.get(value)?.[0] ?? at, around.begin), around]);
    }
    yield;
  }
  return spans;
}

/** Registers are reused as soon as they are free, which keeps those of a batch in the first-level cache. */
function* allocate(
  spans: Map<Value, [number, { end: number }]>,
  bytesOf: (value: Value) => number,
): Work<[Map<Value, number>, number]> {
  const offsets = new Map<Value, number>();
  const events: [at: number, value: Value][] = [];
  let size = 24;
  const append = (bytes: number): number => {
    size += bytes;
    return size - bytes;
  };
  for (const [value, [begin, { end }]] of spans) {
    // An instruction may put its result where an operand ends.
    if (bytesOf(value) > 8) events.push([begin + 0.5, value], [Math.max(end, begin + 0.75), value]);
    else offsets.set(value, SPECIAL_REGISTERS[value.op] ?? append(8));
    yield;
  }
  size = Math.ceil(size / 64) * 64;
  const free: Record<number, number[]> = { [4 * LANES]: [], [8 * LANES]: [] };
  for (const [, value] of events.sort(([a], [b]) => a - b)) {
    const [bytes, offset] = [bytesOf(value), offsets.get(value)];
    if (offset === undefined) offsets.set(value, free[bytes].pop() ?? append(bytes));
    else free[bytes].push(offset);
    yield;
  }
  return [offsets, size];
}

function costOf({ name }: Instruction): number {
  if (name === 'repeat') return Infinity;
  if (/^(load|store|add|sub|mul|convert|ramp|constant|take|branch|label|leave|jump|end)\w*(\.[fisu]\d+|$)/.test(name))
    return 1;
  // Local arrays, and the functions of the C library, take far longer than the rest.
  return /^(clear|a?(sin|cos|tan)|log|expm1|pow|cbrt|fmod|hypot)/.test(name) ? 200 : 4;
}

/** The two words of a constant's register. */
function wordsOf({ type, number = 0, bits = BigInt(number | 0) }: Value): number[] {
  if (type === 'bool') return [-number, -number];
  if (type[0] === 'i') return [...new Int32Array(BigInt64Array.of(bits).buffer)];
  return [...new Int32Array((type === 'f32' ? Float32Array.of(number, 0) : Float64Array.of(number)).buffer)];
}

export function* printBytecode(kernel: Kernel, hasGroups: boolean, isSequential: boolean): Work<Bytecode> {
  const varying = yield* varyingValues(kernel);
  const selected = yield* withoutUnused(yield* select(kernel, varying));
  const homes = yield* coalesce(selected, varying);
  const homeOf = (value: Value): Value => homes.get(value) ?? value;
  const bytesOf = (value: Value): number =>
    value.type === 'bool' || !varying.has(value) ? 8 : (Number(value.type.slice(1)) / 8) * LANES;
  const spans = yield* lifetimes(selected, homeOf);
  const [offsets, registerBytes] = yield* allocate(spans, bytesOf);
  const offsetOf = (value: Value): number => offsets.get(homeOf(value)) as number;

  const instructions: Instruction[] = [];
  for (const value of spans.keys())
    if (value.op === 'constant') instructions.push({ name: 'constant', operands: [value, ...wordsOf(value)] });
  for (const line of selected) {
    if (line instanceof Point) line.at = instructions.length;
    if (!isInstruction(line)) continue;
    const [target, source] = line.operands as Value[];
    if (!/^(move|carry|blend)/.test(line.name) || offsetOf(target) !== offsetOf(source)) instructions.push(line);
    yield;
  }

  const [names, memories, code] = [new Map<string, number>(), new Map<Memory, number>(), [] as number[]];
  const indexIn = <Key>(all: Map<Key, number>, key: Key): number => all.get(key) ?? all.set(key, all.size).size - 1;
  for (const { name, operands } of instructions) {
    const encoded = operands.map((operand): [letter: string, word: number] => {
      if (typeof operand === 'number') return ['i', operand];
      if (operand instanceof Point) return ['t', operand.at];
      if (!isValue(operand)) return [/^load/.test(name) ? 'm' : 'M', indexIn(memories, operand)];
      return [bytesOf(operand) === 8 ? 's' : bytesOf(operand) === 4 * LANES ? 'w' : 'd', offsetOf(operand)];
    });
    code.push(
      indexIn(names, `${name.replace('carry', 'move')}:${encoded.map(([letter]) => letter).join('')}`),
      ...encoded.map(([, word]) => word),
    );
    yield;
  }
  return {
    names: [...names.keys()],
    code: Int32Array.from(code),
    memories: [...memories.keys()].map(({ space, place, stored, length = 0, perRecord = 1, reduction, values }) => ({
      space,
      place,
      // The span of a vector of records counts those.
      elementBytes: sizeOf(stored) * perRecord,
      length,
      contents: contentsOf({ space, place, stored, values }),
      reduction: reduction ? `${reduction}.${stored}` : '',
    })),
    registerBytes,
    cost: instructions.reduce((sum, instruction) => sum + costOf(instruction), 0) * (isSequential ? LANES : 1),
    isSequential,
    staysOnOneCore: kernel.staysOnOneCore,
    hasGroups,
  };
}
