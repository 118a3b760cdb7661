// Arrays and arguments as memories, and the guards of their accesses.
import type { Place as ElementPlace } from '../../ir/atomics.js';
import type { Builder } from '../../ir/builder.js';
import {
  bytesOf,
  type ElementType,
  isFloat,
  type Memory,
  type Stored,
  sharedBytesOf,
  typeOfStored,
  type Value,
} from '../../ir/ir.js';
import { type ArrayInfo, arraysOf, type Node, nodesOf, type Parameter, type Place, type Program } from '../graph.js';
import { isWithin, type ValueType } from '../infer/value-type.js';
import { fromHalf } from './bits.js';
import { asFloat, asInteger, heldAsNumber, isNotANumber, type JsValue, newValue } from './values.js';

/** One of the arrays that an access may go to. The access is made if `guard` is true. */
export interface Element extends ElementPlace {
  readonly array: Node;
}

const isHalf = (element: ElementType): boolean => element.endsWith('float16');

export function storedAs(element: ElementType): Stored {
  const kind = element.startsWith('float') && !isHalf(element) ? 'f' : /^int|32|64/.test(element) ? 's' : 'u';
  return `${kind}${8 * bytesOf(element)}` as Stored;
}

/** Where each of the outer call's arrays lies in a group's shared memory, and the bytes that they take together. */
export function placeSharedArrays(program: Program): { places: Map<Node, number>; bytes: number } {
  const all = { places: new Map<Node, number>(), bytes: 0 };
  for (const node of nodesOf(program)) {
    if (node.op !== 'local' || !node.array?.isShared) continue;
    all.places.set(node, all.bytes);
    all.bytes += sharedBytesOf((node.array.length as number) * bytesOf(node.array.element));
  }
  return all;
}

export class Memories {
  readonly #code: Builder;
  readonly #parameters: readonly Parameter[];
  /** The type of lengths and of `i`. */
  readonly #width: 'i32' | 'i64';
  readonly #sharedPlaces: ReadonlyMap<Node, number> | undefined;
  readonly #known = new Map<string, Memory>();
  readonly #tables = new Map<Node, Memory>();
  readonly #localNumbers = new Map<Node, number>();
  /** Each copy of the kernel's code has local arrays of its own, so that passes treat them apart. */
  #locals = new Map<Node, Memory>();

  /** Without `sharedPlaces`, each call has one thread, and all its arrays are local. */
  constructor(
    code: Builder,
    parameters: readonly Parameter[],
    width: 'i32' | 'i64',
    sharedPlaces?: ReadonlyMap<Node, number>,
  ) {
    this.#sharedPlaces = sharedPlaces;
    this.#code = code;
    this.#parameters = parameters;
    this.#width = width;
  }

  beginCopy(): void {
    this.#locals = new Map();
  }

  /** For an argument, a table or a local array. */
  of(array: Node): Memory {
    const { space, element, length, perRecord } = array.array as ArrayInfo;
    if (array.op === 'argument') return this.#among(space, storedAs(element), array.place, length, perRecord);
    if (array.op === 'table') {
      if (!this.#tables.has(array))
        this.#tables.set(array, {
          space,
          stored: storedAs(element),
          place: this.#tables.size,
          length,
          values: array.values,
        });
      return this.#tables.get(array) as Memory;
    }
    if (!this.#localNumbers.has(array)) this.#localNumbers.set(array, this.#localNumbers.size);
    const shared = this.#sharedPlaces?.get(array);
    const place = shared ?? (this.#localNumbers.get(array) as number);
    if (!this.#locals.has(array))
      this.#locals.set(array, {
        space: shared === undefined ? space : 'shared',
        stored: storedAs(element),
        place,
        length,
      });
    return this.#locals.get(array) as Memory;
  }

  /** In elements. */
  lengthOf(array: Node): Value {
    return this.#code.applyTo('mul', this.countOf(array), array.array?.perRecord ?? 1);
  }

  /** Its `length`, which for a member of records counts those. */
  countOf(array: Node): Value {
    if (array.op !== 'argument' || array.array?.space !== 'global')
      return this.#code.constant('i32', array.array?.length as number);
    return this.read(this.#width === 'i32' ? 's32' : 's64', { ...array.place, offset: 8 });
  }

  argument(place: Place, element: ElementType, type: ValueType): JsValue {
    return this.loaded(element, this.read(storedAs(element), place), type, this.#code.false);
  }

  loaded(element: ElementType, operand: Value, type: ValueType, isMissing: Value): JsValue {
    const [code, flags] = [this.#code, { nan: isMissing, isUndefined: isMissing }];
    if (!isHalf(element)) return newValue(code, type, element === 'uint32' ? 'u32' : operand.type, operand, flags);
    const value = code.apply(
      'select',
      isMissing,
      code.constant('f32', NaN),
      fromHalf(code, element === 'bfloat16', operand),
    );
    return newValue(code, type, 'f32', value, flags);
  }

  /** A variable that chooses between vectors holds the number of a parameter. */
  numberOf(vector: Node): Value {
    return this.#code.constant('i32', vector.op === 'argument' ? vector.place.parameter : -1);
  }

  /** Each array that a node may stand for, with the condition under which it does. */
  choices(array: Node, chosen: Value | undefined): [Node, Value][] {
    const code = this.#code;
    return chosen
      ? arraysOf(array).map((each) => [each, code.apply('eq', chosen, this.numberOf(each))])
      : [[array, code.true]];
  }

  /** The guard compares the very integer that the address is made from. */
  locate(array: Node, given: JsValue, isChosen: Value): Element {
    const code = this.#code;
    const length = this.lengthOf(array);
    const width = length.type === 'i64' || given.held === 'i64' ? 'i64' : 'i32';
    const position = asInteger(code, given, width);
    const flags = [isChosen, code.not(code.or(given.nan, given.isBoolean))];
    // A negative index is larger than any length when it is read as unsigned.
    if (length.op !== 'constant' || !isWithin(given.type, 0, (length.number as number) - 1))
      flags.push(code.apply('ult', position, length.type === width ? length : code.make('uconvert', width, [length])));
    if (isFloat(given.held))
      flags.push(
        code.apply('eq', given.type.isWhole ? given.operand : code.convert(given.held, position), given.operand),
      );
    return { array, memory: this.of(array), index: code.convert(length.type, position), guard: code.and(...flags) };
  }

  read(stored: Stored, place: Place): Value {
    return this.#code.make('argument', typeOfStored(stored), [], { memory: this.#among('param', stored, place, 1) });
  }

  #among(
    space: Memory['space'],
    stored: Stored,
    { parameter, offset }: Place,
    length: number | undefined,
    perRecord?: number,
  ): Memory {
    const place = this.#parameters[parameter].offset + offset;
    const key = `${space} ${stored} ${place} ${length}`;
    if (!this.#known.has(key)) this.#known.set(key, { space, stored, place, length, perRecord });
    return this.#known.get(key) as Memory;
  }
}

/** As a `Uint8ClampedArray` stores it. */
export function clamped(code: Builder, value: JsValue): Value {
  const held = value.type.isSingle ? 'f32' : 'f64';
  const [number, zero] = [asFloat(code, value, held), code.constant(held, 0)];
  const positive = code.apply('select', code.apply('lt', zero, number), number, zero);
  return code.convert('i32', code.apply('rint', code.apply('min', positive, code.constant(held, 255))));
}

/** Unlike brackets, `Atomics` turns its index into a whole number, and NaN into 0. */
export function atomicIndex(code: Builder, index: JsValue): JsValue {
  const held = index.held === 'bool' ? 'i32' : index.held;
  const whole = isFloat(held) ? code.apply('trunc', index.operand) : asInteger(code, index, held);
  const operand = code.apply('select', isNotANumber(code, index), code.constant(whole.type, 0), whole);
  return newValue(code, { ...index.type, min: -Infinity }, held, operand);
}

/** See `asIndex` in graph.ts. `type` has the limits of the result. */
export function asIndex(code: Builder, index: JsValue, type: ValueType): JsValue {
  const { held, operand } = index;
  const whole = asInteger(code, index, held === 'i32' ? held : 'i64');
  const isIndex = code.and(
    type.min > type.max ? code.false : code.not(code.or(index.nan, index.isBoolean)),
    isFloat(held) ? code.apply('eq', code.convert(held, whole), operand) : code.true,
    index.type.min >= type.min || type.min > type.max
      ? code.true
      : code.apply('le', code.constant(whole.type, type.min), whole),
    index.type.max <= type.max || type.min > type.max ? code.true : code.applyTo('le', whole, type.max),
  );
  const to = heldAsNumber(type);
  return newValue(code, type, to, code.convert(to === 'i64' ? to : 'i32', whole), { nan: code.not(isIndex) });
}
