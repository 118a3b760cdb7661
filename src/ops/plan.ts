// The launches of one operation, and its temporary memory. Kernels see only rows without gaps, so a plan copies any
// other layout to such rows and back.
import { fail } from '../errors/error.js';
import { type Claim, overlap } from '../lease/claim.js';
import { MAX_BYTES } from '../memory/limits.js';
import type { BuiltinLaunch, Part } from '../run/builtin.js';
import { phaseOf } from '../run/copy-plan.js';
import { Geometry } from '../tensor/geometry.js';
import { planStrided } from '../tensor/strided.js';
import type { Layout } from '../types/layout.js';
import { countOf, geometryFor, type Shape } from './operands.js';

/** An input or an output. A result that is yet to be made has no claim. */
export interface Placed {
  readonly layout: Layout;
  readonly shape: Shape;
  readonly geometry?: Geometry | undefined;
  readonly claim?: Claim | undefined;
}

export const NOTHING: Part = { operand: 0, begin: 0, end: 0 };

/** The threads in a block, unless a launch names another number. As `kBlockThreads` in native/kernels/ops/arguments.h. */
export const BLOCK = 256;

/** Of temporary memory. Each part then begins a line of the cache. */
const ALIGNMENT = 256;
const MOST_BLOCKS = 2 ** 31 - 1;

/** Every scalar of these kernels is a u64. */
function encode(numbers: readonly (number | boolean | bigint)[]): Uint8Array {
  // From Buffer's pool, which is far quicker than a buffer of its own.
  const bytes = Buffer.allocUnsafe(8 * numbers.length);
  for (let at = 0; at < numbers.length; at++) {
    const number = numbers[at];
    if (typeof number === 'bigint') {
      bytes.writeBigUInt64LE(number, 8 * at);
    } else {
      bytes.writeUInt32LE(+number >>> 0, 8 * at);
      bytes.writeUInt32LE((+number / 2 ** 32) >>> 0, 8 * at + 4);
    }
  }
  return bytes;
}

/** Its operands are the inputs, then the outputs, then the temporary memory. */
export class Plan {
  readonly device: number;
  temporaryBytes = 0;
  readonly #placed: readonly Placed[];
  readonly #inputCount: number;
  readonly #launches: BuiltinLaunch[] = [];
  readonly #lastLaunches: BuiltinLaunch[] = [];

  constructor(device: number, inputs: readonly Placed[], outputs: readonly Placed[]) {
    this.device = device;
    this.#placed = [...inputs, ...outputs];
    this.#inputCount = inputs.length;
  }

  get launches(): BuiltinLaunch[] {
    return this.#launches.length === 0 ? this.#launches : this.#launches.concat(this.#lastLaunches);
  }

  temporary(bytes: number): Part {
    if (bytes === 0) return NOTHING;
    const begin = Math.ceil(this.temporaryBytes / ALIGNMENT) * ALIGNMENT;
    if (begin + bytes > MAX_BYTES) fail('LIMIT', 'the operation needs more than 64 TiB of temporary memory.');
    this.temporaryBytes = begin + bytes;
    return { operand: this.#placed.length, begin, end: begin + bytes };
  }

  /** Temporary memory in which every byte is 0, or 255. */
  filled(bytes: number, withOnes = false): Part {
    const part = this.temporary(bytes);
    const pattern = withOnes ? 2n ** 64n - 1n : 0;
    if (bytes > 0) this.launch('fill', [part], [pattern, pattern], Math.min(bytes / 4096, 4096));
    return part;
  }

  /**
   * `blocks` is rounded up. Only a kernel that strides over its work can be given more than a grid holds. An output
   * belongs among the `parts` only if the kernel uses it, since it is poisoned if a later launch is refused.
   */
  launch(
    name: string,
    parts: readonly Part[],
    numbers: Parameters<typeof encode>[0],
    blocks: number,
    threads = BLOCK,
  ): void {
    const grid = Math.min(Math.max(Math.ceil(blocks), 1), MOST_BLOCKS);
    this.#launches.push({ kernel: `uvec_${name}`, parts, scalars: encode(numbers), blocks: grid, threads });
  }

  /** The elements of an input in row-major order, with `axis` last. */
  input(index: number, axis?: number): Part {
    const geometry = this.#unlessDense(index, axis, false);
    if (!geometry) return this.#whole(index);
    const rows = this.temporary(this.#bytesOf(index));
    this.#launches.push(...this.#copy(index, geometry, rows, true));
    return rows;
  }

  /** Where kernels write an output, in the same order. With `keeps` it holds the elements of an `out` beforehand. */
  output(which: number, axis?: number, keeps = false): Part {
    const index = this.#inputCount + which;
    const geometry = this.#unlessDense(index, axis, this.#overlapsAnInput(index));
    if (!geometry) return this.#whole(index);
    const rows = this.temporary(this.#bytesOf(index));
    if (keeps && this.#placed[index].claim) this.#launches.push(...this.#copy(index, geometry, rows, true));
    this.#lastLaunches.push(...this.#copy(index, geometry, rows, false));
    return rows;
  }

  /** Copies the bytes of one part to another of the same size. */
  copy(target: Part, source: Part): void {
    const bytes = new Geometry([source.end - source.begin]);
    this.#launches.push(...this.#strided(target, bytes, source, bytes, 1));
  }

  /** Copies the low bytes of each of `count` integers to a part with narrower elements. */
  narrow(target: Part, source: Part, count: number): void {
    const [size, wide] = [target, source].map(({ begin, end }) => (end - begin) / count);
    this.#launches.push(
      ...this.#strided(target, new Geometry([count]), source, new Geometry([count], [wide / size]), size),
    );
  }

  #bytesOf(index: number): number {
    const { shape, layout } = this.#placed[index];
    return countOf(shape) * layout.size;
  }

  #whole(operand: number): Part {
    return { operand, begin: 0, end: this.#placed[operand].claim?.bytes ?? this.#bytesOf(operand) };
  }

  /** Undefined if kernels can use the operand as it is. */
  #unlessDense(index: number, axis: number | undefined, isAlwaysCopied: boolean): Geometry | undefined {
    const placed = this.#placed[index];
    const isLast = axis === undefined || axis === placed.shape.length - 1;
    if (countOf(placed.shape) === 0) return undefined;
    if (isLast && !isAlwaysCopied && (placed.geometry?.isContiguous ?? true)) return undefined;
    const geometry = geometryFor(placed, placed.shape, axis);
    return isAlwaysCopied || !geometry.isContiguous ? geometry : undefined;
  }

  #overlapsAnInput(index: number): boolean {
    const { claim } = this.#placed[index];
    const overlaps = ({ claim: other }: Placed, at: number): boolean =>
      at < this.#inputCount && overlap(other as Claim, claim as Claim);
    return claim !== undefined && this.#placed.some(overlaps);
  }

  #copy(index: number, geometry: Geometry, rows: Part, isToRows: boolean): BuiltinLaunch[] {
    const [own, dense, { size }] = [this.#whole(index), new Geometry(geometry.shape), this.#placed[index].layout];
    return isToRows ? this.#strided(rows, dense, own, geometry, size) : this.#strided(own, geometry, rows, dense, size);
  }

  #strided(target: Part, to: Geometry, source: Part, from: Geometry, size: number): BuiltinLaunch[] {
    const phase = ({ operand, begin }: Part): number => {
      const claim = this.#placed[operand]?.claim;
      return ((claim ? phaseOf(claim, this.device) : 0) + begin) % 16;
    };
    const launches = planStrided(from, to, size, { source: phase(source), target: phase(target) });
    return launches.map((launch) => ({ ...launch, parts: [target, source], writtenParts: 1 }));
  }
}

/** The least that is not below `count`. */
export const powerOfTwoFrom = (count: number): number => (count <= 1 ? 1 : 2 ** Math.ceil(Math.log2(count)));
