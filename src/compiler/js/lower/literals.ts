// Array and object literals. They take no memory: each member is an operand, or a variable if some member is assigned.
import type { ElementType } from '../../ir/ir.js';
import { type Location, refuse } from '../../refusal.js';
import type { Node } from '../graph.js';
import { typeOfElement } from '../infer/value-type.js';
import type { Builder } from './builder.js';
import { CONFLICT, type Composite, fixed, isNode, type Merging, type Operand, type Reference } from './operands.js';

/** From this length on, an array of constants with an index that varies becomes a table in memory. */
const SHORTEST_TABLE = 9;
const TABLE_TYPES = ['uint16', 'int32', 'uint32', 'float32', 'float64', 'int64', 'uint64'] as const;

function holds(element: ElementType, value: unknown): boolean {
  if (typeof value === 'bigint')
    return element.endsWith('int64') && value === BigInt[element === 'int64' ? 'asIntN' : 'asUintN'](64, value);
  if (typeof value !== 'number' || element.endsWith('int64')) return false;
  const { min, max, isWhole, isSingle } = typeOfElement(element);
  return isWhole
    ? Object.is(value, Math.trunc(value) + 0) && value >= min && value <= max
    : !isSingle || Object.is(Math.fround(value), value);
}

export class Literals {
  readonly #builder: Builder;
  readonly #assigned: Set<number>;
  #made = 0;

  /**
   * Those of the text are numbered as they are lowered. `assigned` are the ones whose members are known to be assigned,
   * and lowering must be done again if it has grown.
   */
  constructor(builder: Builder, assigned: Set<number>) {
    this.#builder = builder;
    this.#assigned = assigned;
  }

  /** One whose members may be assigned. Without `names` it is an array. */
  make(values: readonly Operand[], names?: readonly string[]): Composite {
    return this.#literal(values, names, this.#made++);
  }

  makeConstant(values: readonly Operand[], names?: readonly string[]): Composite {
    return this.#literal(values, names, undefined);
  }

  #literal(values: readonly Operand[], names: readonly string[] | undefined, number: number | undefined): Composite {
    const builder = this.#builder;
    const isAssigned = number !== undefined && this.#assigned.has(number);
    const references = values.map((value, at) =>
      isAssigned ? this.#variable(value, names?.[at] ?? 'an element') : this.#unassigned(value, number),
    );
    const byName = new Map(references.map((reference, at) => [names?.[at] ?? String(at), reference]));
    const beyond = (name: string, at: Location): Reference => {
      if (names) refuse(at, `this object has no member ${name}`, `Use one of ${names.join(', ')}`);
      if (name === 'length') return fixed(builder.constant(values.length));
      if (String(Number(name)) !== name) refuse(at, `in a kernel an array has no ${name}`, 'Use for…of, or an index');
      const set = (): never => refuse(at, 'an array cannot grow', 'Write all of its elements in the literal');
      return { get: () => builder.constant(undefined), set };
    };
    const sorted = names && [...byName.keys()].sort();
    const merging: Merging = {
      kind: JSON.stringify(sorted ?? values.length),
      parts: sorted?.map((name) => values[(names as string[]).lastIndexOf(name)]) ?? values,
      depth: builder.depth,
      with: (parts, isSame) => this.#literal(parts, sorted, isSame ? number : undefined),
    };
    const table = names || isAssigned ? undefined : this.#table(values);
    const element = (index: Node): Reference => ({
      ...this.#element(references, index),
      ...(table && { get: () => builder.apply('load', table, index) }),
    });
    return {
      op: 'composite',
      isLiteral: true,
      member: (name, at) => byName.get(name) ?? beyond(name, at),
      ...(!names && { length: values.length, element }),
      merging: isAssigned ? undefined : merging,
    };
  }

  #table(operands: readonly Operand[]): Node | undefined {
    if (operands.length < SHORTEST_TABLE) return undefined;
    const values = operands.map((operand) => operand.op === 'constant' && operand.value) as number[];
    const element = TABLE_TYPES.find((type) => values.every((value) => holds(type, value)));
    const array = element && ({ space: 'constant', element, writable: false, length: values.length } as const);
    return array && this.#builder.addAtStart({ op: 'table', values }, array);
  }

  /** `yes` where the condition is truthy, and else `no`. Without `no` it is what an index out of bounds gives. */
  #select(condition: Node, yes: Operand, no?: Operand): Operand {
    const builder = this.#builder;
    if (yes.op === 'composite' && (!no || no.op === 'composite')) return this.#choice(condition, yes, no);
    if (!isNode(yes) || yes.array) return yes === no ? yes : CONFLICT;
    const other = no ?? builder.constant(yes.isBig ? 0n : undefined);
    const fits = isNode(other) && !other.array && other.isBig === yes.isBig;
    return fits ? builder.apply('select', condition, yes, other) : CONFLICT;
  }

  /** One of two objects or arrays, whose members are chosen as they are used. */
  #choice(condition: Node, yes: Composite, no?: Composite): Composite {
    const isLiteral = Boolean(yes.isLiteral && (!no || no.isLiteral));
    const either = (find: (composite: Composite) => Reference): Reference => {
      const [first, second] = [find(yes), no && find(no)];
      return {
        get: () => this.#select(condition, first.get(), second?.get()),
        set: (value, at) => {
          // That would store to both vectors, and so race with other calls.
          if (!isLiteral) refuse(at, 'this assigns through an index that varies', 'Index the vector itself');
          first.set(this.#select(condition, value, first.get()), at);
          second?.set(this.#select(condition, second.get(), value), at);
        },
      };
    };
    const [own, other] = [yes.merging, no?.merging];
    const hasOneForm = own && (!no || own.kind === other?.kind) && isLiteral;
    const merging: Merging = hasOneForm
      ? {
          ...own,
          depth: this.#builder.depth,
          parts: own.parts.map((part, at) => this.#select(condition, part, other?.parts[at])),
          with: (parts) => own.with(parts, false),
        }
      : {
          kind: `a choice of ${no ? 2 : 1}`,
          parts: no ? [condition, yes, no] : [condition, yes],
          depth: this.#builder.depth,
          with: (parts) =>
            parts.includes(CONFLICT) ? CONFLICT : this.#choice(...(parts as [Node, Composite, Composite])),
        };
    return {
      op: 'composite',
      isLiteral,
      length: !no || no.length === yes.length ? yes.length : undefined,
      member: (name, at) => either((each) => each.member(name, at)),
      ...(yes.element &&
        (!no || no.element) && {
          element: (index: Node, at: Location) => either((each) => each.element?.(index, at) as Reference),
        }),
      merging,
    };
  }

  /** Only a number or a bigint can be assigned. Anything else is a variable too, so that it can leave a loop. */
  #variable(value: Operand, name: string): Reference {
    const builder = this.#builder;
    const variable = builder.newHidden(name, value);
    const get = (): Operand => builder.bindings.get(variable) ?? CONFLICT;
    if (isNode(value) && !value.array) return { get, set: (next, at) => builder.assign(variable, next, at) };
    builder.hidden.delete(variable);
    return { ...fixed(value), get };
  }

  #unassigned(value: Operand, number: number | undefined): Reference {
    if (!isNode(value) || value.array) return fixed(value);
    const problem = 'this assigns a member of something that is from outside, or that depends on the path taken';
    return {
      get: () => value,
      set: (_, at) =>
        void this.#assigned.add(
          number ?? refuse(at, problem, 'Make a new array or object, as in v = [v[0] + 1, v[1]]'),
        ),
    };
  }

  #element(references: readonly Reference[], index: Node): Reference {
    const builder = this.#builder;
    const isAt = (at: number): Node => builder.apply('===', index, builder.constant(at));
    return {
      get: () =>
        references.reduce<Operand | undefined>((rest, { get }, at) => this.#select(isAt(at), get(), rest), undefined) ??
        builder.constant(undefined),
      set: (value, where) => {
        for (const [at, { get, set }] of references.entries()) set(this.#select(isAt(at), value, get()), where);
      },
    };
  }
}
