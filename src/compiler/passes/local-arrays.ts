// Keeps a local array in registers if all of its indices are constants.
import {
  flatten,
  type Jump,
  type Kernel,
  type Label,
  type Loop,
  type Memory,
  typeOfStored,
  type Value,
  type Work,
} from '../ir/ir.js';
import { Rebuild } from './rebuild.js';

/** Every jump passes all elements on, so their number is bounded, and its product with that of the jumps. */
const MOST_ELEMENTS = 160;
const MOST_PASSED = 100_000;

const positionOf = ({ inputs, number }: Value): number => (inputs[0].number as number) + (number as number);

class InRegisters extends Rebuild {
  /** Where each array's elements begin among `#elements`. */
  readonly #starts = new Map<Memory, number>();
  #elements: Value[] = [];

  constructor(arrays: readonly Memory[]) {
    super();
    for (const array of arrays) {
      this.#starts.set(array, this.#elements.length);
      this.#elements.push(...new Array(array.length).fill(this.builder.constant(typeOfStored(array.stored), 0)));
    }
  }

  protected override instruction(old: Value, inputs: readonly Value[]): Value {
    const { builder } = this;
    const start = this.#starts.get(old.memory as Memory);
    if (start === undefined) return super.instruction(old, inputs);
    const { stored, length = 0 } = old.memory as Memory;
    const [type, [, guard, operand]] = [typeOfStored(stored), inputs];
    const missing = builder.constant(type, NaN);
    if (old.op === 'clear') this.#elements.fill(builder.constant(type, 0), start, start + length);
    // Code that never runs may have an index that is out of bounds.
    if (old.op === 'clear' || !(positionOf(old) >= 0 && positionOf(old) < length)) return missing;
    const at = start + positionOf(old);
    if (old.op === 'load') return builder.apply('select', guard, this.#elements[at], missing);
    this.#elements[at] = builder.apply('select', guard, builder.narrowed(stored, operand), this.#elements[at]);
    return missing;
  }

  protected override jump(jump: Jump, args: readonly Value[]): void {
    super.jump(jump, [...args, ...this.#elements]);
  }

  protected override label(label: Label): Value[] | undefined {
    const values = super.label(label);
    if (values) this.#elements = values.slice(label.parameters.length);
    return values;
  }

  protected override *loop(loop: Loop, args: readonly Value[]): Work<void> {
    const changed = new Set<number>();
    for (const each of flatten(loop.body)) {
      if (each.kind !== 'value' || each.op === 'load' || !this.#starts.has(each.memory as Memory)) continue;
      const start = this.#starts.get(each.memory as Memory) as number;
      for (let at = 0; at < (each.memory?.length as number); at++)
        if (each.op === 'clear' || at === positionOf(each)) changed.add(start + at);
    }
    const carried = (): Value[] => [...changed].map((at) => this.#elements[at]);
    const parameters = this.builder.openLoop([...args, ...carried()], loop.style);
    for (const [which, at] of [...changed].entries()) this.#elements[at] = parameters[args.length + which];
    const next = yield* this.round(loop, parameters);
    this.builder.closeLoop([...next, ...carried()]);
  }
}

export function* keepInRegisters(kernel: Kernel): Work<Kernel> {
  const isFixed = new Map<Memory, boolean>();
  let jumps = 1;
  for (const each of flatten(kernel.body)) {
    if (each.kind !== 'value') jumps++;
    else if (each.memory?.space === 'local')
      isFixed.set(
        each.memory,
        (isFixed.get(each.memory) ?? true) && (each.op === 'clear' || each.inputs[0].op === 'constant'),
      );
    yield;
  }
  let room = Math.min(MOST_ELEMENTS, MOST_PASSED / jumps);
  const chosen: Memory[] = [];
  for (const [array, fits] of isFixed) {
    if (!fits || (array.length as number) > room) continue;
    room -= array.length as number;
    chosen.push(array);
  }
  return chosen.length > 0 ? yield* new InRegisters(chosen).run(kernel) : kernel;
}
