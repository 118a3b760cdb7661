// The variables of one call of a function. A function is lowered anew for each call, and an inner one sees the call that made it.
import type { AnyNode, Function as FunctionNode } from 'acorn';
import type { Location } from '../../refusal.js';
import type { CheckedFunction, Declared } from '../check.js';
import type { Arrays } from './arrays.js';
import type { Builder } from './builder.js';
import type { Literals } from './literals.js';
import type { Callable, Operand, Variable } from './operands.js';

/** What all functions of a kernel share while they are lowered. */
export interface Lowering {
  readonly builder: Builder;
  readonly arrays: Arrays;
  readonly literals: Literals;
  /** Gives a function that is made in this scope. */
  closure(fn: FunctionNode, scope: Scope): Callable;
}

/** `each` or a helper, with the functions inside it. */
export interface Unit {
  readonly checked: CheckedFunction;
  /** Gives a name of its `uses`, or a global. */
  outside(name: string, at: Location): Operand;
}

export class Scope {
  readonly unit: Unit;
  readonly #node: AnyNode | undefined;
  readonly #parent: Scope | undefined;
  readonly #builder: Builder;
  readonly #isNested: boolean;
  readonly #variables = new Map<Declared, Variable>();

  /** It has the variables that are declared within `node`, but for those of the scopes inside it. */
  constructor(builder: Builder, unit: Unit, node?: AnyNode, parent?: Scope) {
    this.unit = unit;
    this.#node = node;
    this.#parent = parent;
    this.#builder = builder;
    this.#isNested = builder.isNested;
  }

  inner(node: AnyNode): Scope {
    return new Scope(this.#builder, this.unit, node, this);
  }

  variableOf(declared: Declared): Variable {
    const { start = 0, end = Infinity } = this.#node ?? {};
    if (declared.block.start < start || declared.block.end > end) return (this.#parent as Scope).variableOf(declared);
    let variable = this.#variables.get(declared);
    if (!variable) {
      variable = this.#builder.newVariable(declared.name, this.#isNested);
      this.#variables.set(declared, variable);
      if (declared.isAssignedWithin) this.#builder.hidden.add(variable);
    }
    return variable;
  }

  /** Forgets its variables. With `keepsCaptured`, those that an inner function uses stay, since that may be called later. */
  end(keepsCaptured: boolean): void {
    for (const [{ isCaptured }, variable] of this.#variables) {
      if (isCaptured && keepsCaptured) continue;
      this.#builder.bindings.delete(variable);
      this.#builder.hidden.delete(variable);
    }
  }
}
