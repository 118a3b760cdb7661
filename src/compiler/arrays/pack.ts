// Neighbouring places of a walk, which one member of a team takes together: their elements, and the sources' values there.
import type { ScalarType } from '../../types/descriptors.js';
import { type Memory, sizeOf, type Value } from '../ir/ir.js';
import type { Argument, Reader } from './arguments.js';
import { convertElement } from './conversions.js';
import type { Description, Term } from './description.js';
import type { InlinedMemories } from './element-function.js';

export interface PackContext {
  readonly args: Reader;
  readonly description: Description;
  readonly memories: InlinedMemories;
}

/** For an access that an index moves away from the operand's own position. There is one for each place of a pack. */
export interface Shift {
  readonly offset: Value;
  readonly guard: Value;
}

export const operandNamed = ({ terms, names }: Description, name: string): number =>
  (terms[names[name]] as Term & { kind: 'operand' }).operand;

export function memoryOf(args: Reader, { operands }: Description, operand: number): Memory {
  const { span, dtype } = operands[operand];
  return args.vector(span as Argument, dtype as ScalarType);
}

export class Pack {
  readonly size: number;
  /** Where this is false, the places do not exist. Their values are then anything. */
  readonly guard: Value;
  /** Where this is true, the positions are in bounds. */
  readonly #mayLoad: Value;
  readonly #context: PackContext;
  /** For each operand, that of the first place. */
  readonly #positions: readonly Value[];
  readonly #values = new Map<number, Value[]>();

  /** For a GPU it loads all operands at once, so that the loads are under way together. Pruning removes those that nothing uses. */
  constructor(
    context: PackContext,
    positions: readonly Value[],
    size = 1,
    guard = context.args.code.true,
    mayLoad = guard,
  ) {
    this.#context = context;
    this.#positions = positions;
    this.size = size;
    this.guard = guard;
    this.#mayLoad = mayLoad;
    if (context.args.isOnCpu) return;
    for (const [at, { kind, dtype }] of context.description.terms.entries())
      if (kind === 'operand' && dtype) this.#valuesOf(at);
  }

  /** A source's value at each place. That of a numbering has the type of a position. */
  values(name: string): Value[] {
    return this.#valuesOf(this.#context.description.names[name]);
  }

  positions(name: string): Value[] {
    return this.#positionsOf(operandNamed(this.#context.description, name));
  }

  /** The offsets must keep a pack aligned if they are all the same. */
  load(name: string, shifts: readonly Shift[]): Value[] {
    return this.#load(operandNamed(this.#context.description, name), shifts);
  }

  store(name: string, values: readonly Value[], shifts = this.#unshifted): void {
    const { args, description } = this.#context;
    const [{ code }, operand] = [args, operandNamed(description, name)];
    const [memory, places] = [memoryOf(args, description, operand), this.#placesOf(operand, shifts, this.guard)];
    if (!this.#isOneAccess(operand, shifts)) {
      for (const [at, place] of places.entries()) code.access('store', memory, [...place, values[at]]);
      return;
    }
    const pair = (at: number): Value =>
      code.apply('or', code.applyTo('and', values[2 * at], 0xffff), code.applyTo('shl', values[2 * at + 1], 16));
    const words = this.#isInPairs(memory) ? [0, 1, 2, 3].map(pair) : values;
    code.access('store', memory, [...places[0], ...words], { name: this.#formOf(memory) });
  }

  /** On the CPU: copies so many elements that follow each other, or stores zeros where the source's guard is false. */
  copy(target: string, to: Shift, source: string, from: Shift, count: Value): void {
    const { args, description } = this.#context;
    const [{ code }, [own, other]] = [args, [target, source].map((name) => operandNamed(description, name))];
    const named = code.make('source', 'i32', [], { memory: memoryOf(args, description, other) });
    const [[written], [read]] = [this.#placesOf(own, [to], this.guard), this.#placesOf(other, [from], this.guard)];
    code.access('copy', memoryOf(args, description, own), [...written, named, ...read, count]);
  }

  /** An access takes four operands at most, so eight elements of 16 bits go as four words. */
  #isInPairs({ stored }: Memory): boolean {
    return this.size === 8 && sizeOf(stored) === 2;
  }

  #formOf(memory: Memory): string {
    return this.#isInPairs(memory) ? 'v4.words' : `v${this.size}`;
  }

  get #unshifted(): readonly Shift[] {
    const { args } = this.#context;
    return new Array(this.size).fill({ offset: args.size(0), guard: args.code.true });
  }

  #isOneAccess(operand: number, shifts: readonly Shift[]): boolean {
    const isAlike = shifts.every(({ offset, guard }) => offset === shifts[0].offset && guard === shifts[0].guard);
    return this.size > 1 && this.#context.description.operands[operand].isPacked && isAlike;
  }

  #positionsOf(operand: number): Value[] {
    const { args, description } = this.#context;
    const [{ code }, step] = [args, args.size(description.operands[operand].walked.at(-1) ?? 0)];
    return Array.from({ length: this.size }, (_, at) =>
      code.apply('add', this.#positions[operand], code.applyTo('mul', step, at)),
    );
  }

  #placesOf(operand: number, shifts: readonly Shift[], guard: Value): [index: Value, guard: Value][] {
    const { code } = this.#context.args;
    return this.#positionsOf(operand).map((position, at) => [
      code.apply('add', position, shifts[at].offset),
      code.and(guard, shifts[at].guard),
    ]);
  }

  #load(operand: number, shifts: readonly Shift[]): Value[] {
    const { args, description } = this.#context;
    const [{ code }, memory, places] = [
      args,
      memoryOf(args, description, operand),
      this.#placesOf(operand, shifts, this.#mayLoad),
    ];
    if (!this.#isOneAccess(operand, shifts)) return places.map((place) => code.access('load', memory, place));
    const pack = code.access('load', memory, places[0], { name: this.#formOf(memory) });
    const partAt = (at: number): Value => code.make('part', pack.type, [pack], { name: String(at) });
    if (!this.#isInPairs(memory)) return places.map((_, at) => partAt(at));
    const isSigned = memory.stored === 's16';
    return places.map((_, at) => {
      const word = partAt(at >> 1);
      if (at % 2 === 1) return code.applyTo(isSigned ? 'shr' : 'ushr', word, 16);
      return isSigned ? code.narrowed('s16', word) : code.applyTo('and', word, 0xffff);
    });
  }

  #valuesOf(index: number): Value[] {
    if (!this.#values.has(index)) this.#values.set(index, this.#compute(this.#context.description.terms[index]));
    return this.#values.get(index) as Value[];
  }

  #compute(term: Term): Value[] {
    const { args, description, memories } = this.#context;
    if (term.kind === 'operand')
      return term.dtype ? this.#load(term.operand, this.#unshifted) : this.#positionsOf(term.operand);
    if (term.kind === 'given') return new Array(this.size).fill(args.value(term.place, term.dtype));
    const inputs = term.inputs.map((input) => this.#valuesOf(input));
    return Array.from({ length: this.size }, (_, at) => {
      const own = inputs.map((values) => values[at]);
      if (term.kind === 'call') return term.fn.translate(args.code, memories, args.width, own);
      return convertElement(args.code, own[0], description.terms[term.inputs[0]].dtype as ScalarType, term.dtype);
    });
  }
}
