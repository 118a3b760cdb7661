// Unrolls counted loops: short ones whole, and others some rounds at a time, so that their loads are under way together.
import { Target } from '../ir/builder.js';
import type { Jump, Kernel, Loop, Value, Work } from '../ir/ir.js';
import { LARGEST_GROUP } from '../limits.js';
import { Rebuild } from './rebuild.js';

/** A thread has few rounds of a nested loop, so its groups are smaller. */
const roundsInGroup = ({ style }: Loop): number => (style === 'nested' ? 4 : 8);
/** In instructions: of a loop that is unrolled whole, and of one for which that keeps a local array in registers. */
const LARGEST_WHOLE = 256;
const LARGEST_WITH_ARRAY = 1600;
const LARGEST_ROUND = 48;
/** A kernel grows by this many instructions at most. */
const MOST_GROWTH = 6000;

/** A loop that goes on while `counter < bound`, or `<=`, and tests that before anything else with an effect. */
interface Counted {
  /** Which parameter the counter is. */
  readonly at: number;
  readonly step: number;
  readonly test: Value;
  readonly exit: Jump;
}

function asCounted(loop: Loop): Counted | undefined {
  const exit = loop.body.find(({ kind }) => kind !== 'value');
  const last = loop.body.at(-1);
  if (exit?.kind !== 'jump' || exit.when?.op !== 'not' || last?.kind !== 'jump' || last.to !== loop) return undefined;
  const [test] = exit.when.inputs;
  if (!['lt', 'le', 'ult', 'ule'].includes(test.op) || loop.body.includes(exit.to)) return undefined;
  const [counter, bound] = test.inputs;
  const at = loop.parameters.indexOf(counter);
  const { op, inputs } = last.args[at] ?? counter;
  const step = op === 'add' && inputs[0] === counter && counter.type[0] === 'i' ? (inputs[1].number ?? 0) : 0;
  return step > 0 && step <= LARGEST_GROUP && bound.depth < counter.depth ? { at, step, test, exit } : undefined;
}

function roundsOf({ step, test }: Counted, first: Value, bound: Value): number {
  if (first.op !== 'constant' || bound.op !== 'constant') return Infinity;
  const [from, to] = [first.number as number, (bound.number as number) + Number(test.op.endsWith('e'))];
  const isExact = Number.isSafeInteger(from) && Number.isSafeInteger(to);
  return !isExact || (test.op[0] === 'u' && Math.min(from, to) < 0)
    ? Infinity
    : Math.max(Math.ceil((to - from) / step), 0);
}

interface Size {
  readonly instructions: number;
  readonly hasArray: boolean;
  readonly hasLoop: boolean;
}

class Unrolling extends Rebuild {
  /** In a round that has guards: whether the loop makes it. */
  #isMade: Value | undefined;
  #growthLeft = MOST_GROWTH;
  readonly #sizes = new Map<Loop, Size>();

  protected override *loop(loop: Loop, args: readonly Value[]): Work<void> {
    const counted = loop.style === 'cold' ? undefined : asCounted(loop);
    if (!counted) return yield* super.loop(loop, args);
    const bound = this.copyOf(counted.test.inputs[1]);
    const rounds = roundsOf(counted, args[counted.at], bound);
    if (this.#suitsWhole(loop, rounds) && this.#takeRoom(rounds * loop.body.length)) {
      // The test of one round more is sure to fail, and leaves the loop.
      for (let values = args; this.builder.isReachable; ) values = yield* this.round(loop, values);
      return;
    }
    const isPlain = loop.body
      .slice(0, -1)
      .every(
        (each) => each === counted.exit || (each.kind === 'value' && (each.op !== 'call' || loop.style === 'nested')),
      );
    const loads = loop.body.some((each) => each.kind === 'value' && each.op === 'load');
    if (
      !isPlain ||
      !loads ||
      rounds < roundsInGroup(loop) ||
      loop.body.length > LARGEST_ROUND ||
      !this.#takeRoom(roundsInGroup(loop) * loop.body.length)
    )
      return yield* super.loop(loop, args);
    const rest = yield* this.#inGroups(loop, counted, args, bound);
    yield* loop.style === 'nested' ? this.#lastGroup(loop, counted, rest, bound) : super.loop(loop, rest, 'cold');
  }

  protected override instruction(old: Value, inputs: readonly Value[]): Value {
    const isGuarded = this.#isMade && old.memory && inputs.length > 0;
    return super.instruction(
      old,
      isGuarded ? inputs.with(1, this.builder.and(inputs[1], this.#isMade as Value)) : inputs,
    );
  }

  /** Most rounds of a nested loop may be in its last group, so that has guards instead of a loop, and loads together too. */
  *#lastGroup(loop: Loop, { at, step, test, exit }: Counted, first: readonly Value[], bound: Value): Work<void> {
    const { builder } = this;
    const [statements, done] = [loop.body.filter((each) => each !== exit), new Target()];
    const left = builder.apply('sub', bound, first[at]);
    let values = first;
    builder.jump(done, values, builder.not(builder.apply(test.op, first[at], bound)));
    for (let round = 0; round < roundsInGroup(loop) - 1 && builder.isReachable; round++) {
      const [flag, before] = [
        round === 0 ? builder.true : builder.apply('ult', builder.constant(left.type, round * step), left),
        values,
      ];
      this.#isMade = flag;
      const after = yield* this.round(
        loop,
        before.with(at, builder.applyTo('add', first[at], round * step)),
        statements,
      );
      values = after.map((value, which) => builder.apply('select', flag, value, before[which]));
    }
    this.#isMade = undefined;
    if (builder.isReachable) builder.jump(done, values);
    // Nothing after a nested loop uses its counter.
    yield* this.round(loop, builder.place(done) as Value[], loop.body.slice(0, loop.body.indexOf(exit)));
    this.jump({ ...exit, when: undefined }, exit.args.map(this.copyOf));
  }

  #takeRoom(instructions: number): boolean {
    if (instructions > this.#growthLeft) return false;
    this.#growthLeft -= instructions;
    return true;
  }

  #suitsWhole(loop: Loop, rounds: number): boolean {
    const { instructions, hasArray, hasLoop } = this.#sizeOf(loop);
    return !hasLoop && rounds * instructions <= (hasArray ? LARGEST_WITH_ARRAY : LARGEST_WHOLE);
  }

  /** Of one round, once the loops in it have been unrolled. */
  #sizeOf(loop: Loop): Size {
    const known = this.#sizes.get(loop);
    if (known) return known;
    const size = { instructions: 0, hasArray: false, hasLoop: false };
    for (const statement of loop.body) {
      size.instructions += statement.kind === 'value' && statement.op === 'call' ? 16 : 1;
      size.hasArray ||= statement.kind === 'value' && statement.memory?.space === 'local';
      if (statement.kind !== 'loop') continue;
      const [inner, counted] = [this.#sizeOf(statement), asCounted(statement)];
      const rounds = counted ? roundsOf(counted, statement.args[counted.at], counted.test.inputs[1]) : Infinity;
      size.hasLoop ||= !this.#suitsWhole(statement, rounds);
      size.hasArray ||= inner.hasArray;
      size.instructions += size.hasLoop ? 0 : rounds * inner.instructions;
    }
    this.#sizes.set(loop, size);
    return size;
  }

  /** Builds a loop that goes on while a whole group of rounds is left, and gives the arguments for the rest. */
  *#inGroups(loop: Loop, { at, step, test, exit }: Counted, args: readonly Value[], bound: Value): Work<Value[]> {
    const { builder } = this;
    const [span, isUnsigned] = [(roundsInGroup(loop) - 1) * step, test.op[0] === 'u'];
    const least = builder.constant(
      bound.type,
      BigInt(span) - (isUnsigned ? 0n : bound.type === 'i32' ? 2n ** 31n : 2n ** 63n),
    );
    // The bound is raised where lowering it would wrap. No counter is below the result.
    const lowered = builder.apply(
      'sub',
      builder.apply(isUnsigned ? 'umax' : 'max', bound, least),
      builder.constant(bound.type, span),
    );
    const rest = new Target();
    let values = builder.openLoop(args, loop.style);
    builder.jump(rest, values, builder.not(builder.apply(isUnsigned ? 'ult' : 'lt', values[at], lowered)));
    const statements = loop.body.filter((each) => each !== exit);
    for (let round = 0; round < roundsInGroup(loop); round++) values = yield* this.round(loop, values, statements);
    builder.closeLoop(values);
    return builder.place(rest) as Value[];
  }
}

export function* unroll(kernel: Kernel): Work<Kernel> {
  return kernel.body.some(({ kind }) => kind === 'loop') ? yield* new Unrolling().run(kernel) : kernel;
}
