// An operation of uvec/ops as a command: checking its operands against each other, and giving the user its results.
import { fail, inContext, isError } from '../errors/error.js';
import { type Claim, OVERWRITE, overlap, READ, WRITE } from '../lease/claim.js';
import type { Command, Submitted } from '../run/command.js';
import { Plan } from '../run/plan.js';
import { submit } from '../run/submit.js';
import { aliasingWithin } from '../tensor/aliasing.js';
import { Geometry } from '../tensor/geometry.js';
import { checkApart } from '../tensor/strided.js';
import { owningTensor } from '../tensor/tensor.js';
import { checkSameType } from '../types/elements.js';
import { checkSize, ownerOf } from '../vector/create.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { DensePlan, type Placed } from './dense-plan.js';
import { claimOf, countOf, type Elements, operandOf, type Result, type Shape, shapeOf } from './operands.js';
import { addToScope } from './scope.js';

export interface Operation {
  /** For messages. */
  readonly name: string;
  /** All that its plan depends on, beside its name and its operands. Without this it is planned every time. */
  readonly key?: readonly unknown[];
  readonly inputs: readonly Elements[];
  /** The user's vector or tensor for each result, or undefined for a new one. */
  readonly outs: readonly unknown[];
  /** Some elements of `outs` may be left as they are. */
  readonly keepsElements?: boolean;
  /** Its plan has a verdict, so it cannot be recorded. */
  readonly hasVerdict?: boolean;
  /** From the shapes of the inputs and of the `outs`. It throws if they do not suit each other. */
  results(shapes: readonly Shape[], outShapes: readonly (Shape | undefined)[], claims: readonly Claim[]): Result[];
  plan(plan: DensePlan, shapes: readonly Shape[], onlyChecks: boolean): void;
  /** See Command. */
  readonly accepts?: ((submitted: Submitted<DensePlan>) => boolean) | undefined;
}

function checkOut(name: string, out: Placed, { layout, shape, isTensor }: Result): void {
  checkSameType(out.layout, layout, `the out of ${name}`);
  if (isTensor && out.geometry ? out.geometry.shapeName !== shape.join(', ') : countOf(out.shape) !== countOf(shape))
    fail('LENGTH', `the result of ${name} has the shape [${shape.join(', ')}], but out has [${out.shape.join(', ')}].`);
}

function claimOut(out: Elements, keepsElements = false): Claim {
  const { region, geometry } = out;
  region.checkWritable();
  if (geometry && geometry.count > 0) checkApart(aliasingWithin(geometry), 'each other');
  const hasGaps = geometry !== undefined && geometry.count !== geometry.end - geometry.begin;
  return claimOf(out, hasGaps || keepsElements ? WRITE : OVERWRITE);
}

class OperationCommand implements Command<DensePlan> {
  /** Those of the inputs, then those of the `outs` that there are. */
  readonly claims: Claim[];
  readonly refusesRecording: boolean;
  readonly accepts: Operation['accepts'];
  lastPlan: DensePlan | undefined;
  /** Those that the user has been given. Only a graph plans again after that. */
  givenResults: readonly Result[] | undefined;
  readonly #operation: Operation;
  /** One for each claim. */
  readonly #arrays: Elements[];

  constructor(operation: Operation) {
    this.#operation = operation;
    this.#arrays = operation.inputs.slice();
    this.claims = operation.inputs.map((input) => claimOf(input, READ));
    for (const out of operation.outs) {
      if (out === undefined) continue;
      const array = operandOf(out, 'out');
      this.#arrays.push(array);
      this.claims.push(claimOut(array, operation.keepsElements));
    }
    this.refusesRecording = operation.hasVerdict === true;
    this.accepts = operation.accepts;
  }

  plan(device: number, onlyChecks: boolean): DensePlan {
    const { name, outs } = this.#operation;
    const key = this.#keyFor(device, onlyChecks);
    const make = (): DensePlan => this.#makePlan(device, onlyChecks);
    const plan = key ? Plan.kept(name, key, this.claims, make) : make();
    this.lastPlan = plan;
    this.givenResults?.forEach(({ shape: given, isTensor }, at) => {
      const { shape } = plan.shapes.results[at];
      if (isTensor && outs[at] === undefined && shape.join() !== given.join())
        fail('LENGTH', `the tensor that ${name} gave cannot take the shape [${shape.join(', ')}]. Record it again.`);
    });
    return plan;
  }

  /** Undefined for two rare cases: records, and an `out` that overlaps another operand. */
  #keyFor(device: number, onlyChecks: boolean): unknown[] | undefined {
    const { claims } = this;
    const { key: own, inputs, outs } = this.#operation;
    if (own === undefined) return undefined;
    const key = [device, onlyChecks, outs[0] === undefined, ...own];
    for (let at = 0; at < claims.length; at++) {
      const { region, geometry } = this.#arrays[at];
      if (region.layout.depth > 0) return undefined;
      if (at >= inputs.length)
        for (let other = 0; other < at; other++) if (overlap(claims[at], claims[other])) return undefined;
      key.push(region.layout.name, geometry ? geometry.shapeName : claims[at].bytes);
      if (geometry) key.push(...geometry.strides);
    }
    return key;
  }

  #makePlan(device: number, onlyChecks: boolean): DensePlan {
    const { claims } = this;
    const { name, inputs, outs, results: resultsFor, plan: addLaunches } = this.#operation;
    const placed = this.#arrays.map(
      (array, claim): Placed => ({
        layout: array.region.layout,
        geometry: array.geometry,
        shape: shapeOf(array, claims[claim]),
        claim,
        overlapsAnInput: claim >= inputs.length && inputs.some((_, input) => overlap(claims[input], claims[claim])),
      }),
    );
    const given = placed.splice(inputs.length);
    const placedOuts = outs.map((out) => (out === undefined ? undefined : given.shift()));
    const [shapes, outShapes] = [placed.map(({ shape }) => shape), placedOuts.map((out) => out?.shape)];
    const results = resultsFor(shapes, outShapes, claims);
    for (const [at, result] of results.entries()) {
      const out = placedOuts[at];
      checkSize(countOf(result.shape), "the result's length", result.layout);
      if (out) checkOut(name, out, result);
      placed.push(out ? { ...out, shape: out.geometry ? out.shape : result.shape } : result);
    }
    const [first, second] = claims.slice(inputs.length);
    if (second && overlap(first, second)) fail('ARGUMENT', `the two outs of ${name} overlap.`);
    const plan = new DensePlan(device, claims, placed, { inputs: shapes, outs: outShapes, results });
    addLaunches(plan, shapes, onlyChecks);
    return plan.finish();
  }
}

export interface Executed {
  readonly operation: Operation;
  readonly plan: DensePlan;
  readonly claims: readonly Claim[];
  /** The owners of the results that are new. */
  readonly made: readonly (Region | undefined)[];
  readonly verdict: BigUint64Array | undefined;
}

/** Runs or records an operation, and gives what `finish` makes of that. */
export function* execute<R>(operation: Operation, wait: Wait, finish: (executed: Executed) => R): Steps<R> {
  const command = new OperationCommand(operation);
  try {
    const { plan, results, verdict } = yield* submit(command, wait);
    command.givenResults = plan.shapes.results;
    let next = 0;
    const made = plan.shapes.results.map(({ layout }, at) =>
      operation.outs[at] === undefined ? ownerOf(results[next++], layout) : undefined,
    );
    return finish({ operation, plan, claims: command.claims, made, verdict });
  } catch (error) {
    const bytes = isError(error, 'OUT_OF_MEMORY') ? command.lastPlan?.scratchBytes : 0;
    if (!bytes) throw error;
    throw inContext(error, `${operation.name} needs ${bytes} bytes of temporary memory, beside its results`);
  }
}

/** What the user gets for a new result. */
export function wrapResult(region: Region, { shape, isTensor }: Result): unknown {
  addToScope(region);
  return isTensor ? owningTensor(new UVec(region), new Geometry(shape)) : new UVec(region);
}

export function resultOf({ operation, made, plan }: Executed, at = 0): unknown {
  return operation.outs[at] ?? wrapResult(made[at] as Region, plan.shapes.results[at]);
}

/** A result with one part for each name. Its `dispose` frees those that are new, and is not enumerable. */
export function partsOf(executed: Executed, names: readonly string[]): object {
  const parts = Object.fromEntries(names.map((name, at) => [name, resultOf(executed, at)]));
  const { made } = executed;
  const value = (): void => {
    for (const region of made) region?.dispose();
  };
  return Object.defineProperties(parts, { dispose: { value }, [Symbol.dispose]: { value } });
}
