// Array and object literals. They take no memory: each member is an operand, or a variable if some member is assigned.
import { type Location, refuse } from '../../refusal.js';
import type { Node } from '../graph.js';
import type { Builder } from './builder.js';
import { CONFLICT, type Composite, fixed, isNode, type Operand, type Reference } from './operands.js';

/** The place in a function's text that makes a literal. */
type Site = object;

export class Literals {
  readonly #builder: Builder;
  readonly #assigned: Set<Site>;

  /** `assigned` are the sites whose members are known to be assigned. Lowering must be done again if it has grown. */
  constructor(builder: Builder, assigned: Set<Site>) {
    this.#builder = builder;
    this.#assigned = assigned;
  }

  /** Without `names` it is an array. Without a `site` its members cannot be assigned. */
  make(values: readonly Operand[], names?: readonly string[], site?: Site): Composite {
    const builder = this.#builder;
    const isAssigned = site !== undefined && this.#assigned.has(site);
    const references = values.map((value, at) =>
      isAssigned ? this.#variable(value, names?.[at] ?? 'an element') : this.#unassigned(value, site),
    );
    const byName = new Map(references.map((reference, at) => [names?.[at] ?? String(at), reference]));
    const beyond = (name: string, at: Location): Reference => {
      if (names) refuse(at, `this object has no member ${name}`, `Use one of ${names.join(', ')}`);
      if (name === 'length') return fixed(builder.constant(values.length));
      if (Number.isNaN(Number(name))) refuse(at, `in a kernel an array has no ${name}`, 'Use for…of, or an index');
      const set = (): never => refuse(at, 'an array cannot grow', 'Write all of its elements in the literal');
      return { get: () => builder.constant(undefined), set };
    };
    return {
      op: 'composite',
      isLiteral: true,
      member: (name, at) => byName.get(name) ?? beyond(name, at),
      ...(!names && { length: values.length, element: (index: Node) => this.#element(references, index) }),
      merging: isAssigned
        ? undefined
        : {
            kind: names ? JSON.stringify([...byName.keys()].sort()) : String(values.length),
            parts: names ? [...byName.keys()].sort().map((name) => values[names.lastIndexOf(name)]) : values,
            depth: builder.depth,
            with: (parts, isSame) => this.make(parts, names && [...byName.keys()].sort(), isSame ? site : undefined),
          },
    };
  }

  /** `yes` where the condition is truthy, and else `no`. Without `no` it is what an index out of bounds gives. */
  select(condition: Node, yes: Operand, no?: Operand): Operand {
    const builder = this.#builder;
    if (isNode(yes) && !yes.array) {
      const other = no ?? builder.constant(yes.isBig ? 0n : undefined);
      const fits = isNode(other) && !other.array && other.isBig === yes.isBig;
      return fits ? builder.apply('select', condition, yes, other) : CONFLICT;
    }
    const [own, other] = [yes, no].map((each) => (each?.op === 'composite' ? each.merging : undefined));
    if (!own || (no && own.kind !== other?.kind)) return CONFLICT;
    const parts = own.parts.map((part, at) => this.select(condition, part, other?.parts[at]));
    return own.with(parts, false);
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

  #unassigned(value: Operand, site: Site | undefined): Reference {
    if (!isNode(value) || value.array) return fixed(value);
    const problem = 'this assigns a member of something that is from outside, or that depends on the path taken';
    return {
      get: () => value,
      set: (_, at) =>
        void this.#assigned.add(site ?? refuse(at, problem, 'Make a new array or object, as in v = [v[0] + 1, v[1]]')),
    };
  }

  #element(references: readonly Reference[], index: Node): Reference {
    const builder = this.#builder;
    const isAt = (at: number): Node => builder.apply('===', index, builder.constant(at));
    return {
      get: () =>
        references.reduce<Operand | undefined>((rest, { get }, at) => this.select(isAt(at), get(), rest), undefined) ??
        builder.constant(undefined),
      set: (value, where) => {
        for (const [at, { get, set }] of references.entries()) set(this.select(isAt(at), value, get()), where);
      },
    };
  }
}
