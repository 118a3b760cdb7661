// Proves from a launch's sizes that no two calls update one element. It may say no wrongly, but never yes.
import { isNestedCounter, type Node, stepOf } from '../graph.js';
import { typeOfElement } from '../infer/value-type.js';

/** Gives the value of an integer argument or the length of a vector, or else undefined. */
export type SizeOf = (argument: Node) => number | undefined;

/**
 * The terms of a form. `i` is divided by a width into a row and a column, and that row by a height into a plane and a
 * line. `INNER` is the counter of a nested loop.
 */
const [CALL, ROW, COLUMN, PLANE, LINE, INNER] = [0, 1, 2, 3, 4, 5];

/** A sum of those terms, each with a factor, and a rest. */
interface Form {
  readonly factors: readonly number[];
  /** The rest is from `low` to `high`, and any two of its values differ by a multiple of `step`. */
  readonly low: number;
  readonly high: number;
  readonly step: number;
}

const MOST_NODES = 64;
const NO_FACTORS = [0, 0, 0, 0, 0, 0];

const greatestCommonDivisor = (a: number, b: number): number => (b > 0 ? greatestCommonDivisor(b, a % b) : Math.abs(a));
const between = (low: number, high: number): Form => ({ factors: NO_FACTORS, low, high, step: low < high ? 1 : 0 });
const term = (which: number): Form => ({ ...between(0, 0), factors: NO_FACTORS.with(which, 1) });
const sameFactors = (a: Form, b: Form): boolean => a.factors.join() === b.factors.join();
const fixed = (form: Form | undefined): number | undefined =>
  form && form.low === form.high && form.factors.every((factor) => factor === 0) ? form.low : undefined;

function sum(a: Form, b: Form): Form {
  const factors = a.factors.map((factor, at) => factor + b.factors[at]);
  return { factors, low: a.low + b.low, high: a.high + b.high, step: greatestCommonDivisor(a.step, b.step) };
}

function scaled({ factors, low, high, step }: Form, by: number): Form {
  const ends = [low * by || 0, high * by || 0];
  const products = factors.map((factor) => factor * by + 0);
  return { factors: products, low: Math.min(...ends), high: Math.max(...ends), step: Math.abs(step * by) };
}

class Forms {
  /** What `CALL` and `ROW` are divided by. There is one of each for all indices of a vector. */
  readonly divisors: number[] = [];
  /** The most inner calls that a nested loop makes. */
  innerCalls = 0;
  readonly #areInnerCallsApart: boolean;
  readonly #sizeOf: SizeOf;
  readonly #calls: number;
  #nodesLeft = 0;
  /** Whether the last index has a load in it, which gives `undefined` out of bounds. */
  hasLoad = false;

  constructor(sizeOf: SizeOf, calls: number, areInnerCallsApart = false) {
    this.#areInnerCallsApart = areInnerCallsApart;
    this.#sizeOf = sizeOf;
    this.#calls = calls;
  }

  ofIndex(index: Node): Form | undefined {
    this.#nodesLeft = MOST_NODES;
    this.hasLoad = false;
    return this.#exact(index);
  }

  /** Only a form whose values are small enough never to be rounded. */
  #exact(node: Node): Form | undefined {
    const form = this.#of(node);
    return form && this.#sizeOfForm(form) < 2 ** 53 ? form : undefined;
  }

  #sizeOfForm({ factors, low, high }: Form): number {
    const longest = Math.max(this.#calls, this.innerCalls);
    return factors.reduce((most, factor) => most + Math.abs(factor) * longest, Math.max(-low, high));
  }

  #of(node: Node): Form | undefined {
    const { op, inputs } = node;
    if (this.#nodesLeft-- <= 0 || (node.isSingle && op !== 'refine')) return undefined;
    switch (node.op) {
      case 'index':
        return term(CALL);
      case 'lane':
        return between(0, 0);
      case 'stride':
        return between(1, 1);
      case 'asIndex':
        return (
          this.#of(inputs[0]) ?? (inputs[1]?.op === 'constant' ? between(0, Number(inputs[1].value) - 1) : undefined)
        );
      case 'constant':
      case 'argument':
      case 'length': {
        const value = node.op === 'constant' ? node.value : this.#sizeOf(op === 'length' ? inputs[0] : node);
        return Number.isSafeInteger(value) ? between(value as number, value as number) : undefined;
      }
      case 'load': {
        const { min, max, isWhole } = typeOfElement(inputs[0].array?.element ?? 'float64');
        this.hasLoad = true;
        return isWhole && !node.isBig ? between(min, max) : undefined;
      }
      case 'toNumber':
        return this.#of(inputs[0]);
      case 'refine':
        if (this.#areInnerCallsApart && isNestedCounter(inputs[0])) return this.#inner(inputs[1]);
        return this.#refined(
          node,
          node.relation.startsWith('<') === node.holds,
          (node.relation.length === 1) === node.holds,
        );
      case 'phi':
        return this.#counter(node);
      case '|':
        return inputs[1].op === 'constant' && inputs[1].value === 0 && this.#calls < 2 ** 31
          ? this.#divided(inputs[0], '/')
          : undefined;
      case 'floor':
      case 'trunc':
        return this.#divided(inputs[0], '/');
      case '%':
        return this.#divided(node, '%');
      default:
        return this.#arithmetic(node);
    }
  }

  #arithmetic({ op, inputs }: Node): Form | undefined {
    if (!['+', '-', '*', '&', '<<'].includes(op)) return undefined;
    const [a, b] = inputs.map((input) => this.#exact(input));
    const [left, right] = [fixed(a), fixed(b)];
    if (op === '&') return right !== undefined && right >= 0 && right < 2 ** 31 ? between(0, right) : undefined;
    if (!a || !b) return undefined;
    if (op === '<<') {
      const shifted = right !== undefined && right >= 0 && right < 31 ? scaled(a, 2 ** right) : undefined;
      return shifted && this.#sizeOfForm(shifted) < 2 ** 31 ? shifted : undefined;
    }
    if (op !== '*') return sum(a, op === '+' ? b : scaled(b, -1));
    return right !== undefined ? scaled(a, right) : left !== undefined ? scaled(b, left) : undefined;
  }

  /** The row or the column of a call, or the plane or the line of a row. */
  #divided({ op, inputs }: Node, wanted: '/' | '%'): Form | undefined {
    const [form, divisor] = op === wanted ? [this.#of(inputs[0]), fixed(this.#of(inputs[1]))] : [];
    const which = [CALL, ROW].find(
      (each) => form && sameFactors(form, term(each)) && form.low === 0 && form.high === 0,
    );
    if (which === undefined || divisor === undefined || divisor < 1) return undefined;
    if ((this.divisors[which] ?? divisor) !== divisor) return undefined;
    this.divisors[which] = divisor;
    return term((which === CALL ? ROW : PLANE) + Number(wanted === '%'));
  }

  #inner(count: Node): Form | undefined {
    const bound = this.#of(count);
    if (!bound || !sameFactors(bound, between(0, 0))) return undefined;
    this.innerCalls = Math.max(this.innerCalls, bound.high);
    return term(INNER);
  }

  #counter(phi: Node): Form | undefined {
    const counting = stepOf(phi);
    const by = counting && fixed(this.#of(counting.step));
    const first = by ? this.#exact(phi.inputs[0]) : undefined;
    if (!counting || !by || !first) return undefined;
    const ends = by * counting.sign > 0 ? { high: Infinity } : { low: -Infinity };
    return { ...first, ...ends, step: greatestCommonDivisor(first.step, Math.abs(by)) };
  }

  #refined({ inputs, isSingle }: Node, isBelow: boolean, isStrict: boolean): Form | undefined {
    const form = this.#of(inputs[0]);
    const bound = form && !isSingle ? this.#exact(inputs[1]) : undefined;
    // Terms that cannot be negative leave no more room for the rest than the bound does by itself.
    const limitsRest =
      isBelow && bound && sameFactors(bound, between(0, 0)) && form?.factors.every((factor) => factor >= 0);
    if (!form || !bound || !(limitsRest || sameFactors(form, bound)) || bound.low !== bound.high) return form;
    const { low, high, step } = form;
    // The new end stays a whole number of steps from the other.
    const steps = (distance: number): number => Math.max(Math.floor((distance - Number(isStrict)) / step), 0) * step;
    if (step === 0 || !Number.isFinite(isBelow ? low : high)) return form;
    return isBelow
      ? { ...form, high: Math.min(high, low + steps(bound.high - low)) }
      : { ...form, low: Math.max(low, high - steps(high - bound.low)) };
  }
}

/** Indices are digits in a mixed radix if each stride is larger than all that the smaller ones can add up to. */
function areDigits(dimensions: [stride: number, count: number][]): boolean {
  let reach = 0;
  for (const [stride, count] of dimensions.filter(([, each]) => each > 1).sort(([a], [b]) => a - b)) {
    if (stride <= reach) return false;
    reach += stride * (count - 1);
  }
  return true;
}

/** The accesses are the updates of one array. With `areInnerCallsApart`, those of a nested loop are made side by side too. */
export function areDistinct(
  accesses: readonly Node[],
  sizeOf: SizeOf,
  calls: number,
  areInnerCallsApart: boolean,
): boolean {
  const hasInnerCalls = areInnerCallsApart && accesses.some(({ isNested }) => isNested);
  if (calls <= 1 && !hasInnerCalls) return true;
  const forms = new Forms(sizeOf, calls, areInnerCallsApart);
  let all: Form | undefined;
  for (const { op, inputs } of accesses) {
    const form = forms.ofIndex(inputs[1]);
    // `Atomics` takes an index of NaN for 0.
    if (op === 'atomic' && forms.hasLoad) return false;
    if (!form || !sameFactors(form, all ?? form)) return false;
    const { low, high, step } = all ?? form;
    const common = [step, Math.abs(low - form.low)].reduce(greatestCommonDivisor, form.step);
    all = { ...form, low: Math.min(low, form.low), high: Math.max(high, form.high), step: common };
  }
  const { factors, low, high, step } = all as Form;
  if (hasInnerCalls && factors[INNER] === 0) return false;
  const [width = calls, height = Math.ceil(calls / width)] = forms.divisors;
  const [rows, perRow] = [Math.ceil(calls / width), factors[CALL] * width + factors[ROW]];
  return areDigits([
    [Math.abs(perRow * height + factors[PLANE]), Math.ceil(rows / height)],
    [Math.abs(perRow + factors[LINE]), Math.min(height, rows)],
    [Math.abs(factors[CALL] + factors[COLUMN]), Math.min(width, calls)],
    [Math.abs(factors[INNER]), hasInnerCalls ? forms.innerCalls : 1],
    [step, step > 0 ? (high - low) / step + 1 : 1],
  ]);
}

/** The value of a node in all calls of a launch, if the sizes show it. */
export const fixedValueOf = (node: Node, sizeOf: SizeOf): number | undefined =>
  fixed(new Forms(sizeOf, 1).ofIndex(node));
