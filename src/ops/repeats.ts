// The shortcut for a call that is like an earlier one: the same options, and operands of the same types and layouts. It
// needs no checks and no planning, which take most of a small call's time.
import type { Names } from '../errors/options.js';
import { COMMON_OPTIONS } from '../errors/options.js';
import { textOf, USES } from '../kernel/uses.js';
import { type Claim, overlap, READ } from '../lease/claim.js';
import type { CachedLease } from '../lease/fast-paths.js';
import { DONE, native } from '../native/calls.js';
import { deviceOfData } from '../residency/extents.js';
import { isUnaligned } from '../run/plan.js';
import type { PlanMemory } from '../run/plan-memory.js';
import { type PreparedClaim, submitPrepared } from '../run/prepared-command.js';
import { mayTakeShortcut } from '../run/shortcuts.js';
import type { Geometry } from '../tensor/geometry.js';
import { asStrided } from '../tensor/tensor.js';
import { asRegion, type Region } from '../vector/region.js';
import type { Wait } from '../wait/steps.js';
import { type Operation, planAhead } from './execute.js';
import { FORMULA, type Formula } from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import type { OwnOptions } from './options.js';

/** In a key, each of these comes before the parts of such a value. */
const [LIST, FUNCTION, LAZY, NUMBER] = [{}, {}, {}, {}];

/** What a call's plan depends on, and what differs from one call to the next. Each method gives false to decline. */
class Arguments {
  readonly key: unknown[] = [];
  /** These three have each array once. */
  readonly regions: Region[] = [];
  readonly geometries: (Geometry | undefined)[] = [];
  readonly ranges: CachedLease[] = [];
  readonly numbers: { readonly value: number | bigint }[] = [];

  add(value: unknown): boolean {
    if (typeof value !== 'object' || value === null) return this.key.push(value) > 0 && typeof value !== 'function';
    const region = asRegion(value);
    if (region) return this.#addArray(region, undefined);
    const strided = asStrided(value);
    if (strided) return this.#addArray(strided.region, strided.geometry);
    const formula = (value as { [FORMULA]?: Formula })[FORMULA];
    if (formula) {
      this.key.push(LAZY, formula.key.join());
      this.numbers.push(...formula.constants);
      return formula.arrays.every((array) => this.#addArray(array.region, array.geometry));
    }
    if (!Array.isArray(value) || value.length > 8) return false;
    const items = [...value];
    this.key.push(LIST, items.length, ...items);
    return items.every((item) => typeof item === 'number');
  }

  /** The first two arguments of a `map`. */
  addFunction(inputs: unknown, fn: unknown): boolean {
    if (typeof fn !== 'function' || USES in fn) return false;
    if (typeof inputs !== 'object' || inputs === null || Symbol.iterator in inputs) return false;
    const names = Object.keys(inputs);
    this.key.push(FUNCTION, textOf(fn), names.length);
    for (let i = 0; i < names.length; i++) {
      const value: unknown = Reflect.get(inputs, names[i]);
      this.key.push(names[i]);
      if (typeof value === 'number') this.key.push(NUMBER, this.numbers.push({ value }));
      else if (typeof value !== 'object' || !this.add(value)) return false;
    }
    return true;
  }

  /** The number of arrays if it is not among them. */
  indexOf(region: Region, geometry: Geometry | undefined): number {
    const { regions, geometries } = this;
    let at = 0;
    while (at < regions.length && (regions[at] !== region || geometries[at] !== geometry)) at++;
    return at;
  }

  #addArray(region: Region, geometry: Geometry | undefined): boolean {
    const at = this.indexOf(region, geometry);
    if (at < this.regions.length) return this.key.push(region.layout, at) > 0;
    const range = geometry ? region.cachedLeaseOn(geometry.begin, geometry.end) : region.cachedLease();
    if (!range) return false;
    this.regions.push(region);
    this.geometries.push(geometry);
    this.ranges.push(range);
    this.key.push(
      region.layout,
      at,
      geometry ? geometry.name : range.end - range.begin,
      range.begin % 16,
      region.writable,
    );
    return true;
  }
}

interface Prepared {
  readonly key: readonly unknown[];
  /** Undefined if such calls cannot take the shortcut. */
  readonly plan: OperationPlan | undefined;
  readonly claims: readonly PreparedClaim[];
  /** Whether it writes to users' memory unless its verdict is bad. */
  readonly mayRefuse: boolean;
}

/** A call whose launches have been queued. */
export interface Queued {
  readonly plan: OperationPlan;
  readonly memory: PlanMemory;
  readonly mayRefuse: boolean;
}

/** Gives undefined for a call that is more than one command. */
export type OperationFor = (
  options: OwnOptions,
  first: unknown,
  second: unknown,
  third: unknown,
) => Operation | undefined;

const MOST_PREPARED = 32;

/** The calls of one function that have been prepared. */
export class Repeats {
  readonly #options: readonly (keyof OwnOptions)[];
  readonly #operationFor: OperationFor;
  readonly #takesFunction: boolean;
  /** The oldest comes first. */
  readonly #prepared: Prepared[] = [];

  constructor(options: Names, operationFor: OperationFor, takesFunction = false) {
    this.#options = [...options].filter((name) => !COMMON_OPTIONS.has(name)) as (keyof OwnOptions)[];
    this.#operationFor = operationFor;
    this.#takesFunction = takesFunction;
  }

  /** If it gives undefined, nothing has changed. The options' keys must have been checked. */
  submit(wait: Wait, options: OwnOptions, first: unknown, second: unknown, third: unknown): Queued | undefined {
    if (!mayTakeShortcut(wait.blocking)) return undefined;
    const call = new Arguments();
    if (
      !(this.#takesFunction ? call.addFunction(first, second) : call.add(first) && call.add(second) && call.add(third))
    )
      return undefined;
    for (let i = 0; i < this.#options.length; i++) if (!call.add(options[this.#options[i]])) return undefined;
    const device = wait.device ?? deviceOfData(call.ranges);
    call.key.push(device);
    const prepared = this.#find(call.key) ?? this.#prepare(call, device, [options, first, second, third]);
    if (!prepared?.plan || (prepared.mayRefuse && wait.mayGiveUp)) return undefined;
    const { plan, claims, mayRefuse } = prepared;
    if (call.numbers.length > 0) plan.setNumbers(call.numbers);
    const memory = submitPrepared(plan, claims, call.ranges, wait);
    return memory && { plan, memory, mayRefuse };
  }

  #find(key: readonly unknown[]): Prepared | undefined {
    const all = this.#prepared;
    for (let at = all.length - 1; at >= 0; at--) {
      const known = all[at].key;
      let equal = known.length === key.length ? 0 : Infinity;
      while (equal < key.length && known[equal] === key[equal]) equal++;
      if (equal !== key.length) continue;
      if (all[at].plan?.isKept !== false) return all[at];
      all.splice(at, 1);
    }
    return undefined;
  }

  /** What is wrong with a call is left to the long way, which says so. */
  #prepare(call: Arguments, device: number, given: Parameters<OperationFor>): Prepared | undefined {
    let prepared: Prepared | undefined;
    try {
      const operation = this.#operationFor(...given);
      if (native.devices.startDevice(device) !== DONE) return undefined;
      prepared = operation ? prepare(operation, call, device) : neverPrepared(call);
    } catch {
      return undefined;
    }
    if (prepared && this.#prepared.push(prepared) > MOST_PREPARED) this.#prepared.shift();
    return prepared;
  }
}

const neverPrepared = ({ key }: Arguments): Prepared => ({ key, plan: undefined, claims: [], mayRefuse: false });

/** Gives undefined if this call is unlike others with its key. */
function prepare(operation: Operation, call: Arguments, device: number): Prepared | undefined {
  const { plan, claims, arrays, constants } = planAhead(operation, device);
  const places = arrays.map(({ region, geometry }) => call.indexOf(region, geometry));
  const hasNumbers =
    constants.length === call.numbers.length &&
    constants.every(({ value }, at) => Object.is(value, call.numbers[at].value));
  if (!plan.isKept || !hasNumbers) return neverPrepared(call);
  const isAsNoted = ({ begin, end, storage }: Claim, at: number): boolean =>
    call.ranges[places[at]]?.begin === begin && call.ranges[places[at]].end === end && !isUnaligned(storage);
  const isWritten = (at: number, isIt: (other: number) => boolean): boolean =>
    claims.some(({ mode }, other) => other !== at && mode !== READ && isIt(other));
  const overlapsInPart = (claim: Claim, at: number): boolean =>
    isWritten(at, (other) => places[other] !== places[at] && overlap(claim, claims[other]));
  if (!claims.every(isAsNoted) || claims.some(overlapsInPart)) return undefined;
  return {
    key: call.key,
    plan,
    claims: claims.map(({ mode }, at) => ({
      range: places[at],
      mode,
      needsLease: mode !== READ || !isWritten(at, (other) => places[other] === places[at]),
    })),
    mayRefuse: operation.accepts !== undefined,
  };
}
