// The typed form that passes rewrite and targets print. Values are machine numbers in static single assignment, and
// nothing of JavaScript is left. Loops nest, and a jump goes forward to a label as `break` does, or repeats its loop.
import type { ScalarType } from '../../types/descriptors.js';

/** Compiling that can be spread over turns of the event loop. It yields after each small piece. */
export type Work<Result> = Generator<void, Result, void>;

export function finished<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

export type Type = 'bool' | 'i32' | 'i64' | 'f32' | 'f64';

export const isFloat = (type: string): type is 'f32' | 'f64' => type === 'f32' || type === 'f64';
export const isInteger = (type: Type): boolean => type === 'i32' || type === 'i64';

/** `clamped` is the element of a `Uint8ClampedArray`. A 16-bit float stands for its value here, and not for its bits. */
export type ElementType = ScalarType | 'clamped';

export const isBigElement = (element: ElementType | undefined): boolean => element === 'int64' || element === 'uint64';

export function bytesOf(element: ElementType): number {
  return element === 'clamped' ? 1 : Number(/\d+/.exec(element)?.[0]) / 8;
}

/** The room that an array takes in shared memory, where each begins at a multiple of 16 for wide loads. */
export const sharedBytesOf = (bytes: number): number => Math.ceil(bytes / 16) * 16;

/** How an element lies in memory. A 16-bit float is a `u16`. */
export type Stored = 's8' | 'u8' | 's16' | 'u16' | 's32' | 's64' | 'f32' | 'f64';

export const sizeOf = (stored: Stored): number => Number(stored.slice(1)) / 8;
export const storedOf = (type: Type): Stored => (isFloat(type) ? type : type === 'i64' ? 's64' : 's32');
export const typeOfStored = (stored: Stored): Type => (isFloat(stored) ? stored : stored === 's64' ? 'i64' : 'i32');

/** The bound on the `number` of an access, and on the length of a memory that takes an `i32` index. Their sum fits one. */
export const LARGEST_OFFSET = 2 ** 20;
export const LONGEST_NARROW = 2 ** 31 - 1 - LARGEST_OFFSET;

export interface Memory {
  /**
   * A vector, elements among the argument bytes, an array that each thread has for itself, or one that the threads of a
   * group share. A `private` memory is where a block or a core collects its updates of vectors.
   */
  readonly space: 'global' | 'param' | 'local' | 'shared' | 'private' | 'constant';
  readonly stored: Stored;
  /**
   * Where its span or its elements lie among the argument bytes, or in the group's shared memory. Local arrays with
   * the same number share their bytes.
   */
  readonly place: number;
  /** A vector has no fixed length. */
  readonly length?: number | undefined;
  /** The span of a vector of records counts those, and each has so many elements. */
  readonly perRecord?: number | undefined;
  /** Whether a GPU's cache should give up its elements first. By default that follows from how they are used. */
  readonly isStreamed?: boolean | undefined;
  /** Those of a constant memory. */
  readonly values?: readonly (number | bigint)[] | undefined;
  /** On the CPU, a private memory is joined into its vector by this, such as `add.float32`. */
  readonly reduction?: string | undefined;
}

export function contentsOf({ stored, values = [] }: Memory): Uint8Array {
  const Elements =
    { u16: Uint16Array, f32: Float32Array, f64: Float64Array, s64: BigInt64Array }[stored as 'f32'] ?? Int32Array;
  return new Uint8Array(Elements.from(values as number[]).buffer);
}

/** Integers wrap, and `u` marks the forms for unsigned ones. Dividing by 0 gives anything. Floats are IEEE 754's. */
type Pure =
  | ('add' | 'sub' | 'mul' | 'neg' | 'abs')
  /** On floats these two are JavaScript's: NaN wins, and -0 is below 0. */
  | ('min' | 'max')
  /** `mulhi` is the high half of an unsigned product. */
  | ('umin' | 'umax' | 'udiv' | 'urem' | 'clz' | 'mulhi')
  /** A count is below the number of bits. */
  | ('shl' | 'shr' | 'ushr')
  /** On integers and on booleans. `not` is for booleans only. */
  | ('and' | 'or' | 'xor' | 'not')
  /** `rint` takes ties to even, `copysign` has the sign first, and `rsqrt` may be off by 2 ulp. */
  | ('div' | 'fma' | 'sqrt' | 'rsqrt' | 'floor' | 'ceil' | 'trunc' | 'rint' | 'copysign')
  /** All are false for NaN. */
  | ('lt' | 'le' | 'eq' | 'ult' | 'ule')
  /** A condition, and the values for true and for false. */
  | 'select'
  /** It rounds to a float, and cuts a wider integer. A float that an integer cannot hold gives one near its limits. */
  | ('convert' | 'uconvert')
  /** JavaScript's ToInt32 of a float. */
  | 'wrap'
  /** The same bits as another type; the `float16` in the low half of an integer. */
  | ('bitcast' | 'half')
  /** The function of the math library that `name` names. */
  | 'call'
  /** On the CPU: the first input, plus the second for each call of the batch that comes before this one. */
  | 'ramp'
  /** On a GPU: the element of a pack that `name` numbers. */
  | 'part'
  /** On the CPU: its input, which is also the width of the rows that batches are to keep to. */
  | 'width';

/**
 * `argument` reads element 0 of its memory, and `source` only names its own. On the CPU, `first` is a batch's first `index`, and `lanes` its size. `thread`
 * is a thread's number in its block, or a lane's in its batch. A GPU's block has `threads`, and `privateBytes` of memory.
 */
type Leaf =
  | 'constant'
  | 'parameter'
  | 'argument'
  | 'source'
  | 'index'
  | 'first'
  | 'lanes'
  | 'thread'
  | 'threads'
  | 'privateBytes';

/**
 * These take an index, to which `number` is added, then a guard, then their operands. They touch memory only where the
 * guard is true, and otherwise give NaN or 0. `update` applies the operation that `name` names to an element in one
 * step, and gives the old value. Each target has its own of those, which translate/ knows. `clear` zeroes an array.
 *
 * On the CPU, `copy` takes a `source`, an index into that, a guard and a count. It copies so many elements, or stores zeros
 * where that guard is false.
 *
 * On a GPU, a load whose `name` is `v2` or `v4` gives a pack of so many neighbours, and a store takes as many operands.
 * The first of them must be aligned as the whole pack is. With `v4.words` they are of 32 bits, whatever the memory holds.
 */
type Access = 'load' | 'store' | 'update' | 'copy' | 'clear' | 'fence';

/**
 * Threads take part in these together. `barrier` waits for those of a mask, or without one for the block. `shuffle`
 * takes a mask, a value, and what `name` needs to find the lane to read it from. `ballot` takes a mask and a flag.
 * On the CPU, `across` joins the lanes of a value as `name` says.
 */
type Collective = 'barrier' | 'activeLanes' | 'shuffle' | 'ballot' | 'across' | 'prefix';

export type Op = Pure | Leaf | Access | Collective;

export interface Attributes {
  /** A constant's value, with 1 for true and an `i32` as signed. */
  readonly number?: number | undefined;
  /** That of an `i64`, exactly, as signed. */
  readonly bits?: bigint | undefined;
  readonly name?: string | undefined;
  readonly memory?: Memory | undefined;
}

/** Constants and parameters stand in no list of statements. Any other value is the instruction that computes it. */
export interface Value extends Attributes {
  readonly kind: 'value';
  readonly id: number;
  readonly op: Op;
  readonly type: Type;
  readonly inputs: readonly Value[];
  /** 0 in the setup, 1 in a call, and one more in each loop. */
  readonly depth: number;
}

/** Only jumps lead to it. */
export interface Label {
  readonly kind: 'label';
  parameters: Value[];
}

/** Its body ends in a jump. Only that one may go to the loop itself, and values leave it only as arguments of jumps. */
export interface Loop {
  readonly kind: 'loop';
  parameters: Value[];
  /** Those of the first round. */
  args: Value[];
  body: Statement[];
  readonly style: LoopStyle;
}

/**
 * A `cold` loop seldom runs, or for few rounds, and so is to be kept small. The threads of a group share a `nested` one,
 * and all of them go on together at the label after it.
 */
export type LoopStyle = 'plain' | 'cold' | 'nested';

/** With `when`, it is `if (when) jump`. */
export interface Jump {
  readonly kind: 'jump';
  readonly to: Label | Loop;
  args: Value[];
  readonly when: Value | undefined;
}

export type Statement = Value | Label | Loop | Jump;

export interface Kernel {
  /** What depends on the arguments alone. */
  setup: Statement[];
  /** One call, which ends where these do. */
  body: Statement[];
  /** On the CPU: its calls meet in the elements of a vector. */
  readonly staysOnOneCore: boolean;
}

export const hasEffect = ({ op }: Value): boolean =>
  ['store', 'update', 'copy', 'clear', 'fence', 'barrier'].includes(op);
/** These stay where they are, since their result depends on which threads are there. */
export const isCollective = ({ op }: Value): boolean =>
  ['activeLanes', 'shuffle', 'ballot', 'across', 'prefix'].includes(op);
export const isConstant = (value: Value, number: number): boolean =>
  value.op === 'constant' && Object.is(value.number, number);

export function inputsOf(statement: Statement): readonly Value[] {
  if (statement.kind === 'value') return statement.inputs;
  if (statement.kind === 'label') return [];
  return statement.kind === 'jump' && statement.when ? [statement.when, ...statement.args] : statement.args;
}

/** All statements in the order of the text, with each loop ahead of its body. */
export function flatten(statements: readonly Statement[], all: Statement[] = []): Statement[] {
  for (const statement of statements) {
    all.push(statement);
    if (statement.kind === 'loop') flatten(statement.body, all);
  }
  return all;
}
