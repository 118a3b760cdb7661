// What the passes share: building a kernel anew, statement by statement. A pass overrides what it changes.
import { Builder, Target } from '../ir/builder.js';
import {
  hasEffect,
  isCollective,
  type Jump,
  type Kernel,
  type Label,
  type Loop,
  type Statement,
  type Value,
  type Work,
} from '../ir/ir.js';

export class Rebuild {
  protected readonly builder: Builder = new Builder();
  readonly #copies = new Map<Value, Value>();
  readonly #targets = new Map<Label, Target>();

  *run({ setup, body, staysOnOneCore }: Kernel): Work<Kernel> {
    this.builder.staysOnOneCore = staysOnOneCore;
    yield* this.statements(setup);
    yield* this.statements(body);
    return this.builder.finish();
  }

  protected readonly copyOf = (value: Value): Value =>
    value.op === 'constant'
      ? this.builder.constant(value.type, value.bits ?? (value.number as number))
      : (this.#copies.get(value) as Value);

  protected bind(parameters: readonly Value[], values: readonly Value[]): void {
    for (const [at, parameter] of parameters.entries()) this.#copies.set(parameter, values[at]);
  }

  /** It leaves out the jump that repeats a loop. */
  protected *statements(statements: readonly Statement[]): Work<void> {
    const { builder } = this;
    for (const statement of statements) {
      if (statement.kind === 'label') this.label(statement);
      else if (!builder.isReachable) continue;
      else if (statement.kind === 'value')
        this.#copies.set(statement, this.instruction(statement, statement.inputs.map(this.copyOf)));
      else if (statement.kind === 'loop') yield* this.loop(statement, statement.args.map(this.copyOf));
      else if (statement.to.kind === 'label') this.jump(statement, statement.args.map(this.copyOf));
      yield;
    }
  }

  protected instruction(old: Value, inputs: readonly Value[]): Value {
    const { op, type, memory } = old;
    if (memory && inputs.length > 0) return this.builder.access(op, memory, inputs, old);
    return hasEffect(old) || isCollective(old)
      ? this.builder.effect(op, inputs, old, type)
      : this.builder.make(op, type, inputs, old);
  }

  protected jump({ to, when }: Jump, args: readonly Value[]): void {
    const target = this.#targets.get(to as Label) ?? new Target();
    this.#targets.set(to as Label, target);
    this.builder.jump(target, args, when && this.copyOf(when));
  }

  /** Gives all that the jumps have passed. */
  protected label(label: Label): Value[] | undefined {
    const values = this.builder.place(this.#targets.get(label) ?? new Target());
    this.#targets.delete(label);
    if (values) this.bind(label.parameters, values);
    return values;
  }

  /** Copies one round of a loop, and gives the arguments for the next, if it can be reached. */
  protected *round(loop: Loop, values: readonly Value[], statements = loop.body): Work<Value[]> {
    this.bind(loop.parameters, values);
    yield* this.statements(statements);
    return this.builder.isReachable ? (loop.body.at(-1) as Jump).args.map(this.copyOf) : [];
  }

  /** A parameter that no round changes becomes its first value. */
  protected *loop(loop: Loop, args: readonly Value[], style = loop.style): Work<void> {
    const last = loop.body.at(-1) as Jump;
    const changes = loop.parameters.map(
      (parameter, at) => last.to === loop && last.args[at] !== parameter && last.args[at] !== loop.args[at],
    );
    const changing = <T>(all: readonly T[]): T[] => all.filter((_, at) => changes[at]);
    const parameters = this.builder.openLoop(changing(args), style).reverse();
    const values = args.map((first, at) => (changes[at] ? (parameters.pop() as Value) : first));
    this.builder.closeLoop(changing(yield* this.round(loop, values)));
  }
}
