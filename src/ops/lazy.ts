// `lazy`.
import { checkOptions, optionNames } from '../errors/options.js';
import type { ScalarType } from '../types/dtypes.js';
import { broadcastShapes, formulaOf } from './formula.js';
import { FORMULA, type Formula, scalarLayout } from './operands.js';

const LAZY_OPTIONS = optionNames('dtype', 'precision', 'uses');
const OWN_THREAD = Symbol('a lazy belongs to its thread');

/** What `lazy` gives: a `map` that has not been computed. It holds no memory of its own, and belongs to its thread. */
export class Lazy<T extends ScalarType = ScalarType> {
  readonly dtype: T;
  /** @internal A symbol cannot be cloned, so a message with a lazy in it is refused, with these words. */
  readonly thread = OWN_THREAD;
  readonly #formula: Formula;

  /** @internal */
  constructor(inputs: unknown, fn: unknown, given?: Partial<Record<'dtype' | 'precision' | 'uses', unknown>>) {
    const { dtype: named, precision, uses } = checkOptions(given, LAZY_OPTIONS);
    const dtype = named === undefined ? undefined : (scalarLayout(named, 'lazy').dtype as ScalarType);
    const formula = formulaOf(inputs, fn, { dtype, precision, uses, call: 'lazy' });
    this.#formula = formula;
    this.dtype = formula.layout.dtype as T;
    if (!formula.isTensor) return;
    const shapeNow = (): unknown =>
      broadcastShapes(formula, ({ geometry, region }) => geometry?.shape ?? [region.length]).get(formula);
    Object.defineProperty(this, 'shape', { get: shapeNow });
    // The length of a vector may yet change.
    if (formula.arrays.every(({ geometry }) => geometry)) shapeNow();
  }

  /** @internal */
  get [FORMULA](): Formula {
    return this.#formula;
  }
}

/** One that has a tensor among its inputs. */
export interface LazyTensor<T extends ScalarType = ScalarType> extends Lazy<T> {
  readonly shape: readonly number[];
}
