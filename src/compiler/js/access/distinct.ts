// Proves from a launch's sizes that no two calls update one element. It may say no wrongly, but never yes.
import { type Node, type Program, stepOf } from '../graph.js';
import { typeOfElement } from '../infer/value-type.js';
import { parametersOf, type Update } from './updates.js';

/** Gives the value of an integer argument or the length of a vector, or else undefined. */
export type SizeOf = (argument: Node) => number | undefined;

/** A value of the form `rows * Math.floor(i / width) + columns * (i % width) + calls * i + rest`. */
interface Form {
  readonly factors: readonly [calls: number, rows: number, columns: number];
  /** The rest is from `low` to `high`, and any two of its values differ by a multiple of `step`. */
  readonly low: number;
  readonly high: number;
  readonly step: number;
}

const MOST_NODES = 64;
const NO_FACTORS = [0, 0, 0] as const;

const greatestCommonDivisor = (a: number, b: number): number => (b > 0 ? greatestCommonDivisor(b, a % b) : Math.abs(a));
const between = (low: number, high: number): Form => ({ factors: NO_FACTORS, low, high, step: low < high ? 1 : 0 });
const sameFactors = (a: Form, b: Form): boolean => a.factors.join() === b.factors.join();
const fixed = (form: Form | undefined): number | undefined =>
  form && form.low === form.high && form.factors.every((factor) => factor === 0) ? form.low : undefined;

function sum(a: Form, b: Form): Form {
  const factors = a.factors.map((factor, at) => factor + b.factors[at]) as [number, number, number];
  return { factors, low: a.low + b.low, high: a.high + b.high, step: greatestCommonDivisor(a.step, b.step) };
}

function scaled({ factors, low, high, step }: Form, by: number): Form {
  const ends = [low * by || 0, high * by || 0];
  const products = factors.map((factor) => factor * by + 0) as [number, number, number];
  return { factors: products, low: Math.min(...ends), high: Math.max(...ends), step: Math.abs(step * by) };
}

class Forms {
  /** There is one for all indices of a vector. */
  width: number | undefined;
  readonly #sizeOf: SizeOf;
  readonly #calls: number;
  #nodesLeft = 0;
  /** Whether the last index has a load in it, which gives `undefined` out of bounds. */
  hasLoad = false;

  constructor(sizeOf: SizeOf, calls: number) {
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
    const size = form?.factors.reduce((most, factor) => most + Math.abs(factor) * this.#calls, 0);
    return form && (size as number) + Math.max(-form.low, form.high) < 2 ** 53 ? form : undefined;
  }

  #of(node: Node): Form | undefined {
    const { op, inputs } = node;
    if (this.#nodesLeft-- <= 0 || (node.isSingle && op !== 'refine')) return undefined;
    switch (node.op) {
      case 'index':
        return { ...between(0, 0), factors: [1, 0, 0] };
      case 'constant':
      case 'argument':
      case 'length': {
        const value = node.op === 'constant' ? node.value : this.#sizeOf(op === 'length' ? inputs[0] : node);
        return Number.isSafeInteger(value) ? between(value as number, value as number) : undefined;
      }
      case 'load': {
        const { min, max, isWhole } = typeOfElement(inputs[0].array?.element ?? 'float64');
        this.hasLoad = true;
        return isWhole ? between(min, max) : undefined;
      }
      case 'toNumber':
        return this.#of(inputs[0]);
      case 'refine':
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
    if (!['+', '-', '*', '&'].includes(op)) return undefined;
    const [a, b] = inputs.map((input) => this.#exact(input));
    const [left, right] = [fixed(a), fixed(b)];
    if (op === '&') return right !== undefined && right >= 0 && right < 2 ** 31 ? between(0, right) : undefined;
    if (!a || !b) return undefined;
    if (op !== '*') return sum(a, op === '+' ? b : scaled(b, -1));
    return right !== undefined ? scaled(a, right) : left !== undefined ? scaled(b, left) : undefined;
  }

  /** The row or the column of a call. */
  #divided({ op, inputs }: Node, wanted: '/' | '%'): Form | undefined {
    const [call, width] = op === wanted ? [this.#of(inputs[0]), fixed(this.#of(inputs[1]))] : [];
    if (call?.factors.join() !== '1,0,0' || call.low !== 0 || call.high !== 0) return undefined;
    if (width === undefined || width < 1 || (this.width ?? width) !== width) return undefined;
    this.width = width;
    return { ...between(0, 0), factors: wanted === '/' ? [0, 1, 0] : [0, 0, 1] };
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
    if (!form || !bound || !sameFactors(form, bound) || bound.low !== bound.high) return form;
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

function areDistinct(accesses: readonly Node[], sizeOf: SizeOf, calls: number): boolean {
  const forms = new Forms(sizeOf, calls);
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
  const width = forms.width ?? calls;
  return areDigits([
    [Math.abs(factors[0] * width + factors[1]), Math.ceil(calls / width)],
    [Math.abs(factors[0] + factors[2]), Math.min(width, calls)],
    [step, step > 0 ? (high - low) / step + 1 : 1],
  ]);
}

/** The value of a node in all calls of a launch, if the sizes show it. */
export const fixedValueOf = (node: Node, sizeOf: SizeOf): number | undefined =>
  fixed(new Forms(sizeOf, 1).ofIndex(node));

/** Gives the test for a launch. It takes different parameters for different memory. */
export function distinctnessOf(
  { parameters }: Program,
  updates: readonly Update[],
): (sizeOf: SizeOf, calls: number) => boolean {
  const accesses = parameters.map((): Node[] => []);
  for (const update of updates) for (const at of parametersOf(update)) accesses[at].push(update.access);
  const updated = accesses.filter((each) => each.length > 0);
  return (sizeOf, calls) => calls <= 1 || updated.every((each) => areDistinct(each, sizeOf, calls));
}
