// Whether strided elements share memory. In general that is a knapsack problem, so the search has a budget.
import type { Geometry } from './geometry.js';

/** Any multiple of `step`, from 0 to `most` times. */
interface Term {
  readonly step: number;
  readonly most: number;
}

export type Verdict = 'apart' | 'shared' | 'unknown';

const BUDGET = 100_000;

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

function termsOf({ shape, strides }: Geometry, scale: number): Term[] {
  return shape.map((size, axis) => ({ step: Math.abs(strides[axis]) * scale, most: size - 1 })).filter((t) => t.most);
}

/** Whether some sum of the terms lies from `low` to `high`. */
function reach(given: readonly Term[], low: number, high: number): Verdict {
  const byStep = new Map<number, number>();
  for (const { step, most } of given) if (step > 0) byStep.set(step, (byStep.get(step) ?? 0) + most);
  const terms = [...byStep].sort(([a], [b]) => a - b);
  // The largest sum of the terms before each index.
  const largest = [0];
  for (const [index, [step, most]] of terms.entries()) largest.push(largest[index] + step * most);
  // Wherever the first `count` terms are cut in two, the larger add up to a multiple of what divides their steps.
  const missed = (count: number, from: number, to: number): boolean => {
    for (let cut = count - 1, divisor = 0; cut >= 0; cut--) {
      divisor = gcd(terms[cut][0], divisor);
      if (Math.floor(to / divisor) * divisor < from - largest[cut]) return true;
    }
    return false;
  };
  let budget = BUDGET;
  const search = (count: number, from: number, to: number): Verdict => {
    if (count === 0) return from <= 0 && to >= 0 ? 'shared' : 'apart';
    if (--budget < 0) return 'unknown';
    if (missed(count, from, to)) return 'apart';
    const [step, most] = terms[count - 1];
    const last = Math.min(most, Math.floor(to / step));
    for (let times = Math.max(0, Math.ceil((from - largest[count - 1]) / step)); times <= last; times++) {
      const verdict = search(count - 1, from - times * step, to - times * step);
      if (verdict !== 'apart') return verdict;
    }
    return 'apart';
  };
  return search(terms.length, low, high);
}

const ownVerdicts = new WeakMap<Geometry, Verdict>();

/** Whether two indices of a tensor that is not empty name one element. */
export function aliasingWithin(geometry: Geometry): Verdict {
  let verdict = ownVerdicts.get(geometry);
  if (verdict) return verdict;
  verdict = geometry.count > geometry.end - geometry.begin ? 'shared' : 'apart';
  // Two such indices differ along some axis, by 1 at least, and along those of smaller steps in either direction.
  const smaller: Term[] = [];
  let span = 0;
  for (const { step, most } of termsOf(geometry, 1).sort((a, b) => a.step - b.step)) {
    if (verdict === 'apart' && step <= span) {
      verdict = reach([...smaller, { step, most: most - 1 }], span - step, span - step);
    }
    smaller.push({ step, most: 2 * most });
    span += step * most;
  }
  ownVerdicts.set(geometry, verdict);
  return verdict;
}

/** For elements of `size` bytes, where `distance` is from the first byte of `first` to the last one of `second`. */
export function aliasingBetween(first: Geometry, second: Geometry, size: number, distance: number): Verdict {
  return reach([...termsOf(first, size), ...termsOf(second, size)], distance - 2 * (size - 1), distance);
}
