// The plan of an operation of uvec/ops. Its kernels see only rows without gaps, so this copies any other layout to such
// rows and back.
import type { Claim } from '../lease/claim.js';
import type { Part } from '../native/struct.js';
import { Plan } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import { planStrided } from '../tensor/strided.js';
import type { Layout } from '../types/layout.js';
import { countOf, geometryFor, type Result, type Shape } from './operands.js';

/** An input or an output. */
export interface Placed {
  readonly layout: Layout;
  readonly shape: Shape;
  readonly geometry?: Geometry | undefined;
  /** Its index among the claims. A result that is yet to be made has none. */
  readonly claim?: number;
  readonly overlapsAnInput?: boolean;
}

/** What follows from the operands' lengths. */
export interface Shapes {
  readonly inputs: readonly Shape[];
  /** Undefined where the result is new. */
  readonly outs: readonly (Shape | undefined)[];
  readonly results: readonly Result[];
}

const bytesIn = ({ shape, layout }: Placed): number => countOf(shape) * layout.size;

/** Undefined if kernels can use the operand as it is. */
function unlessDense(placed: Placed, axis: number | undefined): Geometry | undefined {
  const { shape, overlapsAnInput } = placed;
  const isLast = axis === undefined || axis === shape.length - 1;
  if (countOf(shape) === 0 || (isLast && !overlapsAnInput && (placed.geometry?.isContiguous ?? true))) return undefined;
  const geometry = geometryFor(placed, shape, axis);
  return overlapsAnInput || !geometry.isContiguous ? geometry : undefined;
}

export class DensePlan extends Plan {
  override isScratchCounted = true;
  readonly shapes: Shapes;
  readonly #operands: readonly Placed[];
  readonly #parts: readonly Part[];
  readonly #copiesBack: (() => void)[] = [];

  /** `operands` are the inputs, and then the outputs. */
  constructor(device: number, claims: readonly Claim[], operands: readonly Placed[], shapes: Shapes) {
    super(device, claims);
    this.shapes = shapes;
    this.#operands = operands;
    this.#parts = operands.map((placed) =>
      placed.claim === undefined ? this.result(bytesIn(placed), placed.layout.size) : this.whole(placed.claim),
    );
  }

  /** The elements of an input in row-major order, with `axis` last. */
  input(index: number, axis?: number): Part {
    return this.#dense(index, axis, true, false);
  }

  /** Where kernels write an output, in the same order. With `keeps` it holds the elements of an `out` beforehand. */
  output(which: number, axis?: number, keeps = false): Part {
    const index = this.shapes.inputs.length + which;
    return this.#dense(index, axis, keeps && this.#operands[index].claim !== undefined, true);
  }

  /** After the operation's own launches. */
  finish(): this {
    for (const copy of this.#copiesBack.splice(0)) copy();
    return this;
  }

  #dense(index: number, axis: number | undefined, isRead: boolean, isWritten: boolean): Part {
    const [placed, part] = [this.#operands[index], this.#parts[index]];
    const geometry = unlessDense(placed, axis);
    if (!geometry) return part;
    const [rows, dense, { size }] = [this.scratch(bytesIn(placed)), new Geometry(geometry.shape), placed.layout];
    if (isRead) planStrided(this, rows, dense, part, geometry, size);
    if (isWritten) this.#copiesBack.push(() => planStrided(this, part, geometry, rows, dense, size));
    return rows;
  }
}

/** Gives the least power of two that is not below `count`. */
export const powerOfTwoFrom = (count: number): number => (count <= 1 ? 1 : 2 ** Math.ceil(Math.log2(count)));
