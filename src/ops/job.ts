// An operation of uvec/ops on particular operands: checking them against each other, and planning for their lengths.
import { fail } from '../errors/error.js';
import { type Claim, OVERWRITE, overlap, READ, WRITE } from '../lease/claim.js';
import type { Part } from '../run/builtin.js';
import { aliasingWithin } from '../tensor/aliasing.js';
import { checkApart } from '../tensor/strided.js';
import { checkSameType } from '../types/elements.js';
import { checkSize } from '../vector/create.js';
import { claimOf, countOf, type Operand, operandOf, type Result, type Shape, shapeOf } from './operands.js';
import { type Placed, Plan } from './plan.js';

export interface Operation {
  /** For messages. */
  readonly name: string;
  readonly inputs: readonly Operand[];
  /** The user's vector or tensor for each result, or undefined for a new one. */
  readonly outs: readonly unknown[];
  /** Some elements of `outs` may be left as they are. */
  readonly keepsElements?: boolean;
  /** It has its `outs` only in order to wait for them, and changes no element. */
  readonly onlyChecks?: boolean;
  /** It is called first under the leases, and may refuse. */
  admit?(inputClaims: readonly Claim[]): void;
  /** From the shapes of the inputs and of the `outs`. It throws if they do not suit each other. */
  results(shapes: readonly Shape[], outShapes: readonly (Shape | undefined)[]): Result[];
  /** It may give a u64 in temporary memory, which the call then waits for. */
  plan(plan: Plan, shapes: readonly Shape[], results: readonly Result[]): Part | undefined;
}

function checkOut(name: string, out: Placed, { layout, shape, isTensor }: Result): void {
  checkSameType(out.layout, layout, `the out of ${name}`);
  if (isTensor && out.geometry ? out.geometry.shapeName !== shape.join(', ') : countOf(out.shape) !== countOf(shape))
    fail('LENGTH', `the result of ${name} has the shape [${shape.join(', ')}], but out has [${out.shape.join(', ')}].`);
}

export interface Settled {
  readonly plan: Plan;
  readonly results: readonly Result[];
  readonly awaited: Part | undefined;
}

export class Job {
  readonly operation: Operation;
  readonly inputClaims: readonly Claim[];
  readonly outs: readonly (Operand | undefined)[];
  readonly outClaims: readonly (Claim | undefined)[];
  /** Those of the inputs, then those of the `outs` that there are. */
  readonly claims: readonly Claim[];

  constructor(operation: Operation) {
    this.operation = operation;
    this.inputClaims = operation.inputs.map((input) => claimOf(input, READ));
    this.outs = operation.outs.map((out) => (out === undefined ? undefined : operandOf(out, 'out')));
    this.outClaims = this.outs.map((out) => out && this.#claimOut(out));
    this.claims = this.inputClaims.concat(this.outClaims.filter((claim) => claim !== undefined));
  }

  /** With the claims resolved. */
  results(): Result[] {
    const outShapes = this.outs.map((out, at) => out && shapeOf(out, this.outClaims[at] as Claim));
    const results = this.operation.results(this.#inputShapes(), outShapes);
    for (const { shape, layout } of results) checkSize(countOf(shape), "the result's length", layout);
    return results;
  }

  settle(device: number): Settled {
    const { name, inputs } = this.operation;
    this.operation.admit?.(this.inputClaims);
    const [shapes, results] = [this.#inputShapes(), this.results()];
    const placed = inputs.map(({ region: { layout }, geometry }, at) => ({
      layout,
      geometry,
      shape: shapes[at],
      claim: this.inputClaims[at],
    }));
    const outputs = results.map((result, at): Placed => {
      const [out, claim] = [this.outs[at], this.outClaims[at]];
      if (!out || !claim) return result;
      const own = { layout: out.region.layout, geometry: out.geometry, shape: shapeOf(out, claim), claim };
      checkOut(name, own, result);
      return out.geometry ? own : { ...own, shape: result.shape };
    });
    const [first, second] = this.outClaims;
    if (first && second && overlap(first, second)) fail('ARGUMENT', `the two outs of ${name} overlap.`);
    const plan = new Plan(device, placed, outputs);
    return { plan, results, awaited: this.operation.plan(plan, shapes, results) };
  }

  #inputShapes(): Shape[] {
    return this.operation.inputs.map((input, at) => shapeOf(input, this.inputClaims[at]));
  }

  #claimOut(out: Operand): Claim {
    const { region, geometry } = out;
    region.checkWritable();
    if (geometry && geometry.count > 0) checkApart(aliasingWithin(geometry), 'each other');
    const hasGaps = geometry !== undefined && geometry.count !== geometry.end - geometry.begin;
    return claimOf(out, hasGaps || this.operation.keepsElements ? WRITE : OVERWRITE);
  }
}
