// One test at the start of a call that shows its accesses to be in bounds, so that they need no guards. It works out the
// least and the greatest value of each index from what is known by then: `i`, the arguments, and the bounds of loops.
//
// Every term is either bounded by its type or tested to fit 32 bits. So nothing overflows here, and the index is exact
// in JavaScript. A value from a path that the call does not take may be anything, and only decides which copy runs.
import type { Builder } from '../../ir/builder.js';
import { isFloat, LONGEST_NARROW, type Value } from '../../ir/ir.js';
import { type Node, type NodeOf, type Program, stepOf } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import { isEmpty, isWithin } from '../infer/value-type.js';
import type { Memories } from './memory.js';
import { asInteger, type JsValue } from './values.js';

/** An `i64`, and what it can be. */
interface End {
  readonly value: Value;
  readonly min: number;
  readonly max: number;
}

interface Interval {
  readonly low?: End | undefined;
  readonly high?: End | undefined;
}

/** A longer expression is not followed. */
const MOST_NODES = 64;
const IS_LATE = new Set(['phi', 'load', 'store', 'atomic', 'local', 'call', 'lane', 'stride', 'random', 'normal']);
const WORD = 2 ** 31 - 1;

export class Bounds {
  /** The loads and stores that are in bounds if `test` is true. */
  readonly proven = new Set<Node>();
  readonly #code: Builder;
  readonly #typeOf: TypeOf;
  readonly #early: (node: Node) => JsValue;
  /** For the nodes that can be computed at the start: the size of their expressions. */
  readonly #sizes = new Map<Node, number>();
  /** What the test demands: flags, and for some values an upper or a lower limit that all calls share. */
  readonly #flags = new Set<Value>();
  readonly #limits = { below: new Map<Value, Value>(), above: new Map<Value, Value>() };
  /** Those of the access at hand. */
  #demands: Value[] = [];
  #nodesLeft = 0;

  /** `early` translates a node at the start of the call. */
  constructor(code: Builder, { blocks }: Program, typeOf: TypeOf, memories: Memories, early: (node: Node) => JsValue) {
    this.#code = code;
    this.#typeOf = typeOf;
    this.#early = early;
    for (const node of blocks.flatMap(({ nodes }) => nodes)) {
      const { op, inputs } = node;
      const size = (op === 'refine' ? [inputs[0]] : inputs).reduce(
        (sum, input) => sum + (this.#sizes.get(input) ?? Infinity),
        1,
      );
      if (size <= MOST_NODES && !IS_LATE.has(op) && !node.isBig) this.#sizes.set(node, size);
      if ((op === 'load' || op === 'store') && inputs[0].op !== 'phi') this.#prove(node, memories.lengthOf(inputs[0]));
    }
  }

  test(): Value {
    const code = this.#code;
    const compared = (['below', 'above'] as const).flatMap((side) =>
      [...this.#limits[side]].map(([value, limit]) => {
        // Moving a limit into the range of an i32 lets no further i32 pass.
        const fitted = code.apply(
          'min',
          code.apply('max', limit, code.constant('i64', -WORD - 1)),
          code.constant('i64', WORD),
        );
        const isNarrow = value.op === 'convert' && value.inputs[0].type === 'i32';
        const pair = isNarrow ? [value.inputs[0], code.convert('i32', fitted)] : [value, limit];
        return code.apply('lt', ...(side === 'below' ? pair : pair.reverse()));
      }),
    );
    return code.and(...this.#flags, ...compared);
  }

  #prove(access: Node, length: Value): void {
    const code = this.#code;
    [this.#demands, this.#nodesLeft] = [[], MOST_NODES];
    const { low, high } = this.#interval(access.inputs[1]);
    if (!low || !high) return;
    const limit =
      length.type === 'i32'
        ? code.make('uconvert', 'i64', [length])
        : code.apply('min', length, code.constant('i64', LONGEST_NARROW));
    const before = code.constant('i64', -1);
    const [fromStart, toEnd] = [
      low.min >= 0 ? code.true : code.apply('lt', before, low.value),
      code.apply('lt', high.value, limit),
    ];
    if ([fromStart, toEnd, ...this.#demands].includes(code.false)) return;
    this.proven.add(access);
    for (const flag of this.#demands) this.#flags.add(flag);
    if (fromStart !== code.true) this.#demand('above', low.value, before);
    this.#demand('below', high.value, limit);
  }

  /** Terms that all calls share go over to the limit, so that `x[i]`, `x[i + n]` and `y[i]` need one comparison. */
  #demand(side: 'below' | 'above', given: Value, first: Value): void {
    const code = this.#code;
    const own: Value[] = [];
    const terms = [given];
    let limit = first;
    for (const term of terms) {
      if (term.depth === 0) limit = code.apply('sub', limit, term);
      else if (term.op === 'add') terms.push(...term.inputs);
      else if (term.op === 'sub' && term.inputs[1].depth === 0)
        terms.push(term.inputs[0], code.apply('neg', term.inputs[1]));
      else own.push(term);
    }
    const value = own.sort((a, b) => a.id - b.id).reduce((a, b) => code.apply('add', a, b), code.constant('i64', 0));
    const other = this.#limits[side].get(value) ?? limit;
    this.#limits[side].set(value, code.apply(side === 'below' ? 'min' : 'max', other, limit));
  }

  #interval(node: Node): Interval {
    const type = this.#typeOf(node);
    const { op, inputs } = node;
    if (this.#nodesLeft-- <= 0 || !type.isWhole || type.boolean || isEmpty(type)) return {};
    if (node.op === 'refine') return this.#refined(node);
    if (op === 'toNumber') return this.#interval(inputs[0]);
    if (op === 'phi') return this.#counter(node);
    // The test must come out the same for all threads of a group.
    if (op === 'lane') return { low: { value: this.#code.constant('i64', 0), min: 0, max: 0 } };
    // An index that is shown to be in bounds of all the records is in those of their vector.
    if (op === 'asIndex' && (!inputs[1] || isWithin(this.#typeOf(inputs[0]), type.min, type.max)))
      return this.#interval(inputs[0]);
    const isComposed = ['+', '-', '*', 'min', 'max'].includes(op) && !(this.#sizes.has(node) && op[0] === 'm');
    if (!isComposed) return this.#sizes.has(node) ? this.#leaf(node) : {};
    const [a, b] = inputs.map((input) => this.#interval(input));
    if (op === '+') return { low: this.#sum('add', a.low, b.low), high: this.#sum('add', a.high, b.high) };
    if (op === '-') return { low: this.#sum('sub', a.low, b.high), high: this.#sum('sub', a.high, b.low) };
    if (!a.low || !a.high || !b.low || !b.high) return {};
    if (op !== '*')
      return { low: this.#extreme(op as 'min', [a.low, b.low]), high: this.#extreme(op as 'min', [a.high, b.high]) };
    // A bound of a loop that makes no round may be negative, but then no access is made.
    const isFactor = ({ low, high }: Interval): boolean => low?.value === high?.value && (low as End).min >= 0;
    if ((a.low.min >= 0 && b.low.min >= 0) || isFactor(a) || isFactor(b))
      return { low: this.#product(a.low, b.low), high: this.#product(a.high, b.high) };
    const corners = [a.low, a.high].flatMap((x) => [b.low, b.high].map((y) => this.#product(x, y as End)));
    return { low: this.#extreme('min', corners), high: this.#extreme('max', corners) };
  }

  #leaf(node: Node): Interval {
    const [code, given] = [this.#code, this.#early(node)];
    const { held, operand, nan, type } = given;
    this.#demands.push(
      isFloat(held) ? code.apply('lt', code.apply('abs', operand), code.constant(held, 2 ** 31)) : code.not(nan),
    );
    const [min, max] = isFloat(held) ? [Math.max(type.min, -WORD), Math.min(type.max, WORD)] : [type.min, type.max];
    const value =
      held === 'u32' || held === 'i64'
        ? asInteger(code, given, 'i64')
        : code.convert('i64', asInteger(code, given, 'i32'));
    const end = { value, min, max };
    return { low: end, high: end };
  }

  /** A counter that only rises never goes below its first value. */
  #counter(phi: Node): Interval {
    const counting = stepOf(phi);
    if (!counting || this.#typeOf(phi).nan || this.#typeOf(counting.step).min < 0) return {};
    const { low, high } = this.#interval(phi.inputs[0]);
    return counting.sign > 0 ? { low } : { high };
  }

  #refined({ inputs, relation, holds, isSingle }: NodeOf<'refine'>): Interval {
    const own = this.#interval(inputs[0]);
    const side = relation.startsWith('<') === holds ? 'high' : 'low';
    if (own[side] || isSingle || !(own.low ?? own.high)) return own;
    const gap = (relation.length === 1) === holds ? 1 : 0;
    const step = { value: this.#code.constant('i64', gap), min: gap, max: gap };
    return { ...own, [side]: this.#sum(side === 'high' ? 'sub' : 'add', this.#interval(inputs[1])[side], step) };
  }

  #narrowed(end: End): End {
    const [code, { value, min, max }] = [this.#code, end];
    if (min < -WORD) this.#demands.push(code.apply('le', code.constant('i64', -WORD), value));
    if (max > WORD) this.#demands.push(code.apply('le', value, code.constant('i64', WORD)));
    return { value, min: Math.max(min, -WORD), max: Math.min(max, WORD) };
  }

  #exact(end: End): End {
    return Math.max(-end.min, end.max) < 2 ** 53 ? end : this.#narrowed(end);
  }

  #sum(op: 'add' | 'sub', a: End | undefined, b: End | undefined): End | undefined {
    if (!a || !b) return undefined;
    const [min, max] = op === 'add' ? [a.min + b.min, a.max + b.max] : [a.min - b.max, a.max - b.min];
    return this.#exact({ value: this.#code.apply(op, a.value, b.value), min, max });
  }

  #product(first: End, second: End): End {
    const [a, b] = [this.#narrowed(first), this.#narrowed(second)];
    const corners = [a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max];
    return this.#exact({
      value: this.#code.apply('mul', a.value, b.value),
      min: Math.min(...corners),
      max: Math.max(...corners),
    });
  }

  #extreme(op: 'min' | 'max', ends: readonly End[]): End {
    return ends.reduce((a, b) => ({
      value: this.#code.apply(op, a.value, b.value),
      min: Math[op](a.min, b.min),
      max: Math[op](a.max, b.max),
    }));
  }
}
