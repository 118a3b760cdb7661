// An operation of uvec/ops as a command: checking its operands against each other, and giving the user its results.

import { fail, inContext, isError } from '../errors/error.js';
import { checkKeys } from '../errors/options.js';
import { type Claim, OVERWRITE, overlap, READ, resolveTogether, WRITE } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import type { Command, Submitted, Verdict } from '../run/command.js';
import { Plan } from '../run/plan.js';
import { submit } from '../run/submit.js';
import { aliasingBetween, aliasingWithin } from '../tensor/aliasing.js';
import type { Geometry } from '../tensor/geometry.js';
import { checkApart } from '../tensor/strided.js';
import { owningTensor } from '../tensor/tensor.js';
import { countOf } from '../types/counting.js';
import { checkSameType } from '../types/elements.js';
import { checkSize, ownerOf } from '../vector/create.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { broadcastShapes, indexAmong } from './formula.js';
import { type GeneratedKernel, releaseKernels } from './generated.js';
import {
  arraysIn,
  asInput,
  type Constant,
  claimOf,
  constantsIn,
  type Elements,
  type Input,
  operandOf,
  type Result,
  type Shape,
  shapeOf,
} from './operands.js';
import { OperationPlan } from './operation-plan.js';
import { addToScope } from './scope.js';
import type { Placed, PlacedInput } from './sources.js';

export interface Operation {
  /** For messages. */
  readonly name: string;
  /** All that its plan depends on, beside its name and its operands. Without this it is planned every time. */
  readonly key?: readonly unknown[];
  readonly inputs: readonly Input[];
  /** The user's vector or tensor for each result, or undefined for a new one. */
  readonly outs: readonly unknown[];
  /** Some elements of `outs` may be left as they are. */
  readonly keepsElements?: boolean;
  /** Its plan has a verdict, so it cannot be recorded. */
  readonly hasVerdict?: boolean;
  /** From the shapes of the inputs and of the `outs`. It throws if they do not suit each other. */
  results(shapes: readonly Shape[], outShapes: readonly (Shape | undefined)[], claims: readonly Claim[]): Result[];
  plan(plan: OperationPlan, shapes: readonly Shape[], onlyChecks: boolean): void;
  /** See Command. */
  readonly accepts?: ((submitted: Submitted<OperationPlan>) => boolean) | undefined;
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

/** The commands of graphs hold their kernels for as long as they exist. */
const abandoned = new FinalizationRegistry(releaseKernels);

/** A formula's shape must be bounded, although it takes no memory. */
const MOST_PLACES = 2 ** 46;

class OperationCommand implements Command<OperationPlan> {
  /** Those of the inputs' arrays, then those of the `outs` that there are. */
  readonly claims: Claim[] = [];
  readonly refusesRecording: boolean;
  readonly accepts: Operation['accepts'];
  /** The generated kernels of the last plan that it has made. */
  readonly held: GeneratedKernel[] = [];
  lastPlan: OperationPlan | undefined;
  /** Those that the user has been given. Only a graph plans again after that. */
  givenResults: readonly Result[] | undefined;
  readonly #operation: Operation;
  /** One for each claim. */
  readonly arrays: Elements[] = [];
  readonly constants: Constant[] = [];
  readonly #firstOut: number;

  constructor(operation: Operation) {
    this.#operation = operation;
    for (const input of operation.inputs) {
      for (const array of arraysIn(input)) this.#add(array, claimOf(array, READ));
      for (const constant of constantsIn(input)) this.constants.push(constant);
    }
    this.#firstOut = this.claims.length;
    for (const out of operation.outs) {
      const array = out === undefined ? undefined : operandOf(out, 'out');
      if (array) this.#add(array, claimOut(array, operation.keepsElements));
    }
    this.refusesRecording = operation.hasVerdict === true;
    this.accepts = operation.accepts;
  }

  plan(device: number, onlyChecks: boolean): OperationPlan {
    const { name, outs } = this.#operation;
    // A graph keeps its plan, with its own numbers in it.
    const key = this.givenResults ? undefined : this.#keyFor(device, onlyChecks);
    const make = (): OperationPlan => this.#makePlan(device, onlyChecks);
    const plan = key ? Plan.kept(name, key, this.claims, make) : make();
    plan.setNumbers(this.constants);
    this.lastPlan = plan;
    this.givenResults?.forEach(({ shape: given, isTensor }, at) => {
      const { shape } = plan.shapes.results[at];
      if (isTensor && outs[at] === undefined && shape.join() !== given.join())
        fail('LENGTH', `the tensor that ${name} gave cannot take the shape [${shape.join(', ')}]. Record it again.`);
    });
    return plan;
  }

  #add(array: Elements, claim: Claim): void {
    this.arrays.push(array);
    this.claims.push(claim);
  }

  /** Undefined for records, and for a function that may run as itself. */
  #keyFor(device: number, onlyChecks: boolean): unknown[] | undefined {
    const { claims } = this;
    const { key: own, inputs, outs } = this.#operation;
    if (own === undefined) return undefined;
    const key = [device, onlyChecks, outs[0] === undefined, outs[1] === undefined, ...own];
    for (const input of inputs) {
      key.push(input.kind);
      if (input.kind !== 'formula') continue;
      for (const { fn } of input.formulas) if (fn.isBeingDebugged) return undefined;
      for (const part of input.key) key.push(part);
    }
    for (let at = 0; at < claims.length; at++) {
      const { layout, geometry } = this.arrays[at];
      if (layout.depth > 0) return undefined;
      for (let other = 0; at >= this.#firstOut && other < at; other++)
        if (overlap(claims[at], claims[other])) key.push('overlaps', other, claims[at].begin - claims[other].begin);
      key.push(layout.name, geometry ? geometry.name : claims[at].bytes);
    }
    return key;
  }

  /** Tensors may interleave, as the members of records do. */
  #meet(first: number, second: number): boolean {
    const [[a, b], [from, to]] = [
      [this.arrays[first], this.arrays[second]],
      [this.claims[first], this.claims[second]],
    ];
    if (!overlap(from, to)) return false;
    if (!a.geometry || !b.geometry || a.layout.size !== b.layout.size) return true;
    return aliasingBetween(b.geometry, a.geometry, a.layout.size, from.end - 1 - to.begin) !== 'apart';
  }

  #place(claim: number): Placed {
    const [array, own] = [this.arrays[claim], this.claims[claim]];
    const read = claim < this.#firstOut ? [] : [...this.claims.slice(0, this.#firstOut).entries()];
    const overlaps = new Map(
      read.flatMap(([at, other]) => (this.#meet(at, claim) ? [[at, own.begin - other.begin]] : [])),
    );
    return { layout: array.layout, geometry: array.geometry, shape: shapeOf(array, own), claim, overlaps };
  }

  #makePlan(device: number, onlyChecks: boolean): OperationPlan {
    const { claims, held } = this;
    const { name, outs, results: resultsFor, plan: addLaunches } = this.#operation;
    let [claim, constants] = [0, 0];
    const inputs = this.#operation.inputs.map((input): PlacedInput => {
      const [arrays, firstConstant] = [arraysIn(input).map(() => this.#place(claim++)), constants];
      constants += constantsIn(input).length;
      const shapes =
        input.kind === 'formula'
          ? broadcastShapes(input, (array) => arrays[indexAmong(input.arrays, array)].shape)
          : undefined;
      return { input, arrays, shapes, firstConstant };
    });
    const placedOuts = outs.map((out) => (out === undefined ? undefined : this.#place(claim++)));
    const shapes = inputs.map(({ input, arrays, shapes }) => shapes?.get(input) ?? arrays[0]?.shape ?? []);
    const large = shapes.find((shape) => countOf(shape) > MOST_PLACES);
    if (large) fail('LIMIT', `the shape [${large.join(', ')}] has more than 2⁴⁶ elements.`);
    const outShapes = placedOuts.map((out) => out?.shape);
    const results = resultsFor(shapes, outShapes, claims);
    const outputs = results.map((result, at): Placed => {
      const out = placedOuts[at];
      checkSize(countOf(result.shape), "the result's length", result.layout);
      if (out) checkOut(name, out, result);
      return out ? { ...out, shape: out.geometry ? out.shape : result.shape } : result;
    });
    const [first, second] = claims.slice(this.#firstOut);
    if (second && overlap(first, second)) fail('ARGUMENT', `the two outs of ${name} overlap.`);
    releaseKernels(held);
    if (this.givenResults) {
      abandoned.unregister(this);
      abandoned.register(this, held, this);
    }
    const plan = new OperationPlan(
      device,
      claims,
      { name, inputs, outputs, shapes: { inputs: shapes, outs: outShapes, results } },
      held,
    );
    addLaunches(plan, shapes, onlyChecks);
    return plan.finish();
  }
}

/** The plan of an operation for its vectors as they are now, without leases. */
export function planAhead(
  operation: Operation,
  device: number,
): Pick<OperationCommand, 'claims' | 'arrays' | 'constants'> & { plan: OperationPlan } {
  const command = new OperationCommand(operation);
  const { claims, arrays, constants } = command;
  try {
    resolveTogether(claims);
    return { plan: command.plan(device, false), claims, arrays, constants };
  } finally {
    releaseKernels(command.held);
  }
}

export interface Executed {
  readonly plan: OperationPlan;
  /** See Operation. */
  readonly outs: readonly unknown[];
  /** The owners of the results that are new. */
  readonly made: readonly (Region | undefined)[];
  readonly verdict: Verdict | undefined;
  readonly wait: Wait;
}

/** One that has not taken the shortcut. */
export type Ran = Executed & { readonly operation: Operation; readonly claims: readonly Claim[] };

export function ownersOf({ shapes: { results, outs } }: OperationPlan, storages: readonly Storage[]): Executed['made'] {
  const owners: (Region | undefined)[] = [];
  for (let at = 0, next = 0; at < results.length; at++)
    owners.push(outs[at] ? undefined : ownerOf(storages[next++], results[at].layout));
  return owners;
}

/** Runs or records an operation, and gives what `finish` makes of that. */
export function* execute<R>(operation: Operation, wait: Wait, finish: (ran: Ran) => R): Steps<R> {
  const command = new OperationCommand(operation);
  try {
    const { plan, results, verdict } = yield* submit(command, wait);
    command.givenResults = plan.shapes.results;
    const [{ outs }, { claims }] = [operation, command];
    return finish({ plan, outs, made: ownersOf(plan, results), verdict, wait, operation, claims });
  } catch (error) {
    const bytes = isError(error, 'OUT_OF_MEMORY') ? command.lastPlan?.scratchBytes : 0;
    if (!bytes) throw error;
    throw inContext(error, `${operation.name} needs ${bytes} bytes of temporary memory, beside its results`);
  } finally {
    releaseKernels(command.held);
  }
}

/** What the user gets for a new result. It is a tensor if it has a geometry. */
export function wrapResult(region: Region, geometry: Geometry | undefined, wait: Wait): unknown {
  addToScope(region, wait);
  return geometry ? owningTensor(new UVec(region), geometry, true) : new UVec(region);
}

export function resultOf({ outs, made, plan, wait }: Executed, at = 0): unknown {
  return outs[at] ?? wrapResult(made[at] as Region, plan.geometries[at], wait);
}

/** Gives a result of several parts a `dispose` for these, which is not enumerable. */
export function withDispose(parts: object, owners: readonly ({ dispose(): void } | undefined)[]): object {
  const property = {
    value(): void {
      for (const owner of owners) owner?.dispose();
    },
  };
  return Object.defineProperty(Object.defineProperty(parts, 'dispose', property), Symbol.dispose, property);
}

/** What `out` has for each part of such a result. */
export function outsOf(name: string, out: unknown, parts: readonly string[]): unknown[] {
  if (out === undefined) return parts.map(() => undefined);
  if (asInput(out) || ArrayBuffer.isView(out))
    fail('ARGUMENT', `${name} has two results, so its out is { ${parts.join(', ')} }.`);
  const given = checkKeys(out, new Set(parts), `the out of ${name}`);
  return parts.map((part) => Reflect.get(given, part));
}

/** A result with one part for each name. Its `dispose` frees those that are new. */
export function partsOf(executed: Executed, names: readonly string[]): object {
  const parts: Record<string, unknown> = {};
  for (let at = 0; at < names.length; at++) parts[names[at]] = resultOf(executed, at);
  return withDispose(parts, executed.made);
}
