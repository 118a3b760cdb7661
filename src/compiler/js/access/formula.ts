// Indices and bounds that can be computed before a launch, from its sizes alone.

import { type Node, numberOf, type Parameter } from '../graph.js';
import { typeOfElement } from '../infer/value-type.js';

/** For each parameter, in order: a vector's length, or a number's value. Other entries are not read. */
export type Sizes = ArrayLike<unknown>;

/** A value of the form `a * i + b * k + c`, where `i` is the call's number, `k` a loop's counter, and the rest is fixed. */
export interface Formula {
  /** Formulas with the same text have the same value. */
  readonly text: string;
  /** Whether it depends on `i` or `k`. */
  readonly varies: boolean;
  /** The counter that `k` stands for, if it is used. */
  readonly counter?: Node;
  /** Gives NaN if any step might be rounded. The steps are linear, so they are exact between two points where they are. */
  at(sizes: Sizes, i: number, k: number): number;
}

type Compute = (a: number, b: number) => number;

const { isSafeInteger } = Number;
const exact = (a: number, b: number, result: number): number =>
  isSafeInteger(a) && isSafeInteger(b) && isSafeInteger(result) ? result : NaN;

const OPERATIONS: Partial<Record<Node['op'], Compute>> = {
  '+': (a, b) => exact(a, b, a + b),
  '-': (a, b) => exact(a, b, a - b),
  '*': (a, b) => exact(a, b, a * b),
  '/': (a, b) => a / b,
  '>>': (a, b) => exact(a, b, a >> b),
  floor: Math.floor,
  ceil: Math.ceil,
  min: Math.min,
  max: Math.max,
};

/** A longer expression is not followed. */
const MOST_NODES = 32;

export class Formulas {
  /** The parameters that any formula reads. */
  readonly used = new Set<number>();
  readonly #parameters: readonly Parameter[];
  #nodesLeft = 0;

  constructor(parameters: readonly Parameter[]) {
    this.#parameters = parameters;
  }

  /** Any phi is taken for `k`. The caller has to check that it is a loop's counter. */
  of(node: Node): Formula | undefined {
    this.#nodesLeft = MOST_NODES;
    return this.#follow(node);
  }

  #follow(given: Node): Formula | undefined {
    if (this.#nodesLeft-- <= 0) return undefined;
    const node = numberOf(given);
    switch (node.op) {
      case 'index':
        return { text: 'i', varies: true, at: (_sizes, i) => i };
      case 'lane':
      case 'stride': {
        const value = Number(node.op === 'stride');
        return { text: `${value}`, varies: false, at: () => value };
      }
      case 'phi':
        return { text: 'k', varies: true, counter: node, at: (_sizes, _i, k) => k };
      case 'constant': {
        const value = node.value as number;
        return isSafeInteger(value) ? { text: `${value}`, varies: false, at: () => value } : undefined;
      }
      case 'length': {
        const [vector] = node.inputs;
        return vector.op === 'argument' ? this.#size(vector.place.parameter, 0, Infinity) : undefined;
      }
      case 'argument': {
        const { parameter } = node.place;
        const { isWhole, isSingle, min, max } = typeOfElement(node.element);
        const isPlain = typeof this.#parameters[parameter].dtype === 'string';
        return isPlain && (isWhole || !isSingle) ? this.#size(parameter, min, max) : undefined;
      }
      default:
        return this.#operation(node);
    }
  }

  #size(parameter: number, min: number, max: number): Formula {
    this.used.add(parameter);
    const at = (sizes: Sizes): number => {
      const size = sizes[parameter] as number;
      return isSafeInteger(size) && size >= min && size <= max ? size : NaN;
    };
    return { text: `#${parameter}`, varies: false, at };
  }

  #operation({ op, inputs }: Node): Formula | undefined {
    const compute = OPERATIONS[op];
    const a = compute && this.#follow(inputs[0]);
    const b = a && (inputs.length > 1 ? this.#follow(inputs[1]) : a);
    if (!compute || !a || !b || (a.counter && b.counter && a.counter !== b.counter)) return undefined;
    const varies = a.varies || b.varies;
    const isLinear = op === '+' || op === '-' || (op === '*' && !(a.varies && b.varies));
    if (varies && !isLinear) return undefined;
    const at: Formula['at'] = (sizes, i, k) => compute(a.at(sizes, i, k), b.at(sizes, i, k));
    return { text: `(${a.text} ${op} ${b.text})`, varies, counter: a.counter ?? b.counter, at };
  }
}
