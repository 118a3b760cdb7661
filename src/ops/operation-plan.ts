// The plan of an operation of uvec/ops. A generated kernel takes its operands as they lie. A hand-written one sees only
// rows without gaps, so for it this copies any other layout to such rows and back.

import { availableParallelism } from 'node:os';
import type { jobs } from '../compiler/compiler.js';
import { FIRST_CUDA } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { gpuOf, readMathPtx, targetOf } from '../kernel/targets.js';
import type { Claim } from '../lease/claim.js';
import { RUNS_USERS_CODE } from '../native/generated/layout.js';
import type { Part } from '../native/struct.js';
import { planFlatCopy } from '../run/copy-plan.js';
import { Plan } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import { planStrided } from '../tensor/strided.js';
import { countOf } from '../types/counting.js';
import type { Layout } from '../types/layout.js';
import { type GeneratedKernel, holdKernel } from './generated.js';
import { geometryFor, type Result, type Shape } from './operands.js';
import { elementsIn, isInPlace, type Placed, type PlacedInput, valuesOf } from './sources.js';

/** What follows from the operands' lengths. */
export interface Shapes {
  readonly inputs: readonly Shape[];
  /** Undefined where the result is new. */
  readonly outs: readonly (Shape | undefined)[];
  readonly results: readonly Result[];
}

export interface Operands {
  readonly name: string;
  readonly inputs: readonly PlacedInput[];
  readonly outputs: readonly Placed[];
  readonly shapes: Shapes;
}

const MOST_ARGUMENT_BYTES = 4096;

const bytesIn = ({ shape, layout }: Pick<Placed, 'shape' | 'layout'>): number => countOf(shape) * layout.size;

/** Undefined if a hand-written kernel can use the operand as it is. */
function unlessDense(placed: Placed, axis: number | undefined): Geometry | undefined {
  const [{ shape }, overlaps] = [placed, Boolean(placed.overlaps?.size)];
  const isLast = axis === undefined || axis === shape.length - 1;
  if (countOf(shape) === 0 || (isLast && !overlaps && (placed.geometry?.isContiguous ?? true))) return undefined;
  const geometry = geometryFor(placed, shape, axis);
  return overlaps || !geometry.isContiguous ? geometry : undefined;
}

export class OperationPlan extends Plan {
  override isScratchCounted = true;
  readonly name: string;
  readonly shapes: Shapes;
  /** Of each result that is a tensor. */
  readonly geometries: readonly (Geometry | undefined)[];
  readonly #outputs: readonly Placed[];
  readonly #outputParts: readonly Part[];
  readonly #copiesBack: (() => void)[] = [];
  /** Where the command's numbers go. */
  readonly #numbers: { launch: number; index: number; offset: number }[] = [];
  /** These two are dropped at the end, since a plan that is kept must keep neither vectors nor kernels. */
  #inputs: readonly PlacedInput[];
  #held: GeneratedKernel[];

  /** It adds the generated kernels that it launches to `held`. */
  constructor(
    device: number,
    claims: readonly Claim[],
    { name, inputs, outputs, shapes }: Operands,
    held: GeneratedKernel[],
  ) {
    super(device, claims);
    this.name = name;
    this.shapes = shapes;
    this.geometries = shapes.results.map(({ shape, isTensor }) => (isTensor ? new Geometry(shape) : undefined));
    this.#inputs = inputs;
    this.#outputs = outputs;
    this.#held = held;
    this.#outputParts = outputs.map((placed) =>
      placed.claim === undefined ? this.result(bytesIn(placed), placed.layout.size) : this.whole(placed.claim),
    );
  }

  /** This plan as the compiler's planners take it. */
  get planner(): jobs.Planner {
    const { device } = this;
    return {
      target: targetOf(device),
      limits: device < FIRST_CUDA ? { multiprocessors: 1, blockBytes: 0 } : gpuOf(device),
      get cores() {
        return availableParallelism();
      },
      readMathPtx,
      scratch: (bytes) => this.scratch(bytes),
      filled: (bytes, byte) => this.filled(bytes, byte),
      phaseOf: (part) => this.phaseOf(part),
      add: (launch) => this.#addGenerated(launch),
    };
  }

  /** An input's values, at the places of its own shape or of one that it is spread over. See `valuesOf`. */
  source(index: number, shape = this.shapes.inputs[index]): jobs.Values {
    return valuesOf(this, this.#inputs[index], shape);
  }

  /** The same in memory. A formula is computed first. */
  elements(index: number, shape = this.shapes.inputs[index]): jobs.Elements {
    const values = this.source(index, shape);
    if (values.kind === 'elements') return values;
    const computed = this.temporary(shape, this.#inputs[index].input.layout);
    this.map(shape, computed, values);
    return computed;
  }

  /** Scratch memory for elements of that shape, in row-major order. */
  temporary(shape: Shape, layout: Layout): jobs.Elements {
    return elementsIn(this.scratch(bytesIn({ shape, layout })), layout, new Geometry(shape));
  }

  /**
   * Where a generated kernel writes an output, in the shape of the result. With `keeps` it holds the elements of an `out`
   * beforehand. An `out` that overlaps an input is written directly only if each place reads its own element of it.
   */
  target(
    which: number,
    { keeps = false, inPlaceWith }: { keeps?: boolean; inPlaceWith?: jobs.Values } = {},
  ): jobs.Elements {
    const [placed, { shape, layout }] = [this.#outputs[which], this.shapes.results[which]];
    const geometry = placed.geometry?.shapeName === shape.join(', ') ? placed.geometry : undefined;
    const own = elementsIn(this.#outputParts[which], layout, geometry ?? new Geometry(shape));
    const isApart =
      !placed.overlaps?.size || (inPlaceWith !== undefined && isInPlace(shape, own, placed.overlaps, inPlaceWith));
    if (isApart && (geometry || (placed.geometry?.isContiguous ?? true))) return own;
    return elementsIn(this.output(which, undefined, keeps), layout, new Geometry(shape));
  }

  /** Stores values, which are converted to the target's type. */
  map(shape: Shape, target: jobs.Elements, source: jobs.Values): void {
    const isDense = ({ strides }: jobs.Elements): boolean => new Geometry(shape, strides).isContiguous;
    const isCopy = source.kind === 'elements' && source.dtype === target.dtype && isDense(source) && isDense(target);
    if (!isCopy) loadCompiler().planMap(this.planner, shape, target, source);
    else if (countOf(shape) > 0) planFlatCopy(this, target.part, source.part);
  }

  /** The elements of an input in row-major order, with `axis` last. */
  input(index: number, axis?: number): Part {
    const [{ input, arrays }, shape] = [this.#inputs[index], this.shapes.inputs[index]];
    if (input.kind === 'elements')
      return this.#dense(arrays[0], this.whole(arrays[0].claim as number), axis, true, false);
    const order = axis === undefined ? [...shape.keys()] : [...[...shape.keys()].toSpliced(axis, 1), axis];
    const rows = this.temporary(
      order.map((each) => shape[each]),
      input.layout,
    );
    this.map(
      shape,
      { ...rows, strides: shape.map((_, each) => rows.strides[order.indexOf(each)]) },
      this.source(index),
    );
    return rows.part;
  }

  /** Where kernels write an output, in the same order. With `keeps` it holds the elements of an `out` beforehand. */
  output(which: number, axis?: number, keeps = false): Part {
    const placed = this.#outputs[which];
    return this.#dense(placed, this.#outputParts[which], axis, keeps && placed.claim !== undefined, true);
  }

  /** After the operation's own launches. */
  finish(): this {
    for (const copy of this.#copiesBack.splice(0)) copy();
    [this.#inputs, this.#held] = [[], []];
    return this;
  }

  /** For each run, since a plan that is kept serves any numbers. */
  setNumbers(constants: readonly { readonly value: number | bigint }[]): void {
    for (const { launch, index, offset } of this.#numbers) {
      const { value } = constants[index];
      if (this.packet) this.packet.setArgument(launch, offset, value);
      else if (typeof value === 'number')
        new DataView(this.launches[launch].args.buffer).setFloat64(offset, value, true);
      else new DataView(this.launches[launch].args.buffer).setBigInt64(offset, value, true);
    }
  }

  #addGenerated(launch: jobs.Launch): void {
    const { args, slots, numbers, blocks, threads, sharedBytes, cost } = launch;
    if (args.length > MOST_ARGUMENT_BYTES)
      fail(
        'LIMIT',
        `the expression's inputs take ${args.length} bytes of a kernel's ${MOST_ARGUMENT_BYTES}. Compute a part of it with map.`,
      );
    const kernel = holdKernel(launch);
    this.#held.push(kernel);
    for (const place of numbers) this.#numbers.push({ ...place, launch: this.launches.length });
    this.add({ kernel: kernel.id, grid: [blocks], block: [threads], sharedBytes, args, slots });
    this.cost += cost;
    // Only then can it have to be stopped.
    if (cost === Infinity) this.flags |= RUNS_USERS_CODE;
  }

  #dense(placed: Placed, part: Part, axis: number | undefined, isRead: boolean, isWritten: boolean): Part {
    const geometry = unlessDense(placed, axis);
    if (!geometry) return part;
    const [rows, dense, { size }] = [this.scratch(bytesIn(placed)), new Geometry(geometry.shape), placed.layout];
    if (isRead) planStrided(this, rows, dense, part, geometry, size);
    if (isWritten) this.#copiesBack.push(() => planStrided(this, part, geometry, rows, dense, size));
    return rows;
  }
}
