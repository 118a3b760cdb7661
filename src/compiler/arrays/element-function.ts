// The function of a `map` or a `lazy`. It is lowered once, and translated into a kernel wherever an element is needed.
import type { ScalarType } from '../../types/descriptors.js';
import { type Builder, Target } from '../ir/builder.js';
import { finished, isFloat, type Stored, type Value } from '../ir/ir.js';
import { measureBigints } from '../js/bigints/widths.js';
import type { FunctionText } from '../js/definition.js';
import { Functions } from '../js/functions.js';
import { type Node, nodesOf, type Parameter, type Place, type Precision, type Program, usersOf } from '../js/graph.js';
import { NO_ASSUMPTIONS, ORDINARY_COUNTS } from '../js/infer/assumptions.js';
import { infer, type TypeOf } from '../js/infer/infer.js';
import { isWithin, typeOfElement } from '../js/infer/value-type.js';
import { lower } from '../js/lower/lower.js';
import { roundComparedNumbers, roundToSingles } from '../js/precision.js';
import { Memories, storedAs } from '../js/translate/memory.js';
import { Copy } from '../js/translate/translate.js';
import type { Operands } from '../js/translate/updates.js';
import { asFloat, asInteger } from '../js/translate/values.js';
import { refuse } from '../refusal.js';
import { convertElement, isFloatType, machineTypeOf } from './conversions.js';

export interface ElementFunctionText {
  readonly text: FunctionText;
  /** A number that is no array's element `isLiteral`. */
  readonly inputs: readonly Pick<Parameter, 'name' | 'dtype' | 'isLiteral'>[];
  /** Without one it computes in doubles, but for `roundComparedNumbers`. */
  readonly precision: Precision | undefined;
  /** The type of its results, by what it returns. */
  readonly results: Readonly<Record<'number' | 'bigint' | 'boolean', ScalarType>>;
}

/** In simple instructions: a function of `Math`, and a random number. */
const WEIGHTS: Partial<Record<Node['op'], number>> = { call: 12, random: 60, normal: 100, constant: 0, argument: 0 };

/** The memories of all functions in one kernel. Their inputs are values that the kernel has computed. */
export class InlinedMemories extends Memories {
  inputs: readonly Value[] = [];

  override read(_: Stored, { parameter }: Place): Value {
    return this.inputs[parameter];
  }
}

let functionsMade = 0;

export class ElementFunction {
  readonly dtype: ScalarType;
  /** Whether it returns bigints that are stored as integers. */
  readonly givesBigints: boolean;
  readonly usesIndex: boolean;
  /** It may then take any time, and may never end for a value that is no element. */
  readonly hasLoop: boolean;
  /** About how many instructions it has. One with a loop or a local array counts as endless. */
  readonly weight: number;
  /** Whether it has `debugger` or `console.log` in it. */
  readonly isBeingDebugged: boolean;
  readonly id = functionsMade++;
  readonly #program: Program;
  /** By the type of the index. */
  readonly #types = new Map<string, TypeOf>();

  /** Throws a `Refusal` for what is outside the language. */
  constructor({ text, inputs, precision, results }: ElementFunctionText) {
    const parameters = inputs.map(
      (input) => ({ ...input, access: 'value', offset: 0, size: 8, alignment: 8 }) as const,
    );
    const functions = new Functions(text, new Map(), 'map');
    const program = lower(functions, parameters, isFloatType(results.bigint));
    if (precision === 'float32') roundToSingles(program, usersOf(program), new Set());
    if (precision === undefined) roundComparedNumbers(program);
    measureBigints(program);
    const nodes = nodesOf(program);
    const [returned] = nodes.find(({ op }) => op === 'result')?.inputs ?? [];
    if (!returned) refuse({ source: text, offset: 0 }, 'the function never returns', 'Give its loop an end');
    this.#program = program;
    const { boolean, number, undefined: isMissing } = this.#typesFor('i32')(returned);
    this.dtype = results[returned.isBig ? 'bigint' : boolean && !number && !isMissing ? 'boolean' : 'number'];
    this.givesBigints = returned.isBig === true;
    this.usesIndex = nodes.some(({ op }) => op === 'index');
    this.hasLoop = program.blocks.some(({ isLoop }) => isLoop);
    const isEndless = this.hasLoop || nodes.some(({ op }) => op === 'local');
    this.weight = isEndless ? Infinity : nodes.reduce((sum, { op }) => sum + (WEIGHTS[op] ?? 1), 0);
    this.isBeingDebugged = functions.areBeingDebugged;
  }

  /** It stands for the function in the key of a kernel. */
  toJSON(): number {
    return this.id;
  }

  /** @internal Adds its code, and gives the result. The index is the last of the inputs, if it uses that. */
  translate(code: Builder, memories: InlinedMemories, width: 'i32' | 'i64', inputs: readonly Value[]): Value {
    const end = new Target();
    // This is never taken. It keeps the code after a loop without an exit in the kernel.
    if (this.hasLoop) {
      const never = code.applyTo('lt', code.make('thread', 'i32', []), 0);
      code.jump(end, [code.constant(machineTypeOf(this.dtype), 0)], never);
    }
    memories.inputs = inputs;
    const finish = (operands: Operands, result: Node): Value => this.#finish(code, operands, result);
    const inlined = { index: inputs[inputs.length - 1], finish };
    const context = {
      code,
      memories,
      width,
      inlined,
      typeOf: this.#typesFor(width),
      users: new Map(),
      updates: new Map(),
    };
    finished(new Copy(context, new Set(), end, false).translate(this.#program.blocks));
    return (code.place(end) as Value[])[0];
  }

  #typesFor(width: 'i32' | 'i64'): TypeOf {
    if (!this.#types.has(width))
      this.#types.set(width, finished(infer(this.#program, width === 'i32' ? ORDINARY_COUNTS : NO_ASSUMPTIONS)));
    return this.#types.get(width) as TypeOf;
  }

  #finish(code: Builder, operands: Operands, result: Node): Value {
    const { dtype } = this;
    if (result.isBig)
      return code.narrowed(storedAs(dtype), code.convert(machineTypeOf(dtype), operands.stored(result, 'int64')));
    if (dtype === 'float32') return operands.stored(result, dtype);
    const value = operands.find(result);
    const { held, type } = value;
    if (isFloat(held) || isFloatType(dtype)) {
      const from = type.isSingle && dtype !== 'float64' ? 'float32' : 'float64';
      return convertElement(code, asFloat(code, value, from === 'float32' ? 'f32' : 'f64'), from, dtype);
    }
    const whole = asInteger(code, value, held === 'bool' ? 'i32' : held);
    const from = ({ bool: 'uint8', i32: 'int32', u32: 'uint32', i64: 'int64' } as const)[held];
    const known = code.apply('select', value.nan, code.constant(whole.type, 0), whole);
    const { min, max } = typeOfElement(dtype);
    const fits = whole.type === machineTypeOf(dtype) && isWithin(type, min, max);
    return fits ? known : convertElement(code, known, from, dtype);
  }
}
