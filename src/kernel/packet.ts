// A launch as the addon takes it, in one array: see KernelPacket in native/bindings/packets.h.
import { type Operand, writeOperands } from '../lease/claim.js';
import { OPERAND_NUMBERS } from '../native/calls.js';
import type { Layout } from '../types/layout.js';
import { blocksForEach, type CheckedShape } from './launch-shape.js';

const SHAPE = 3;
const OPERANDS = 11;

export interface LoadedKernel {
  readonly id: number;
  readonly device: number;
  readonly maxBlockThreads: number;
}

export class Packet {
  /** The kernel's arguments. */
  readonly view: DataView;
  readonly numbers: Float64Array;

  readonly #spans: readonly { index: number; offset: number; elementBytes: number }[];
  readonly #callsOffset: number | undefined;

  constructor(argumentBytes: number, vectors: readonly { offset: number; layout: Layout }[], callsOffset?: number) {
    this.#callsOffset = callsOffset;
    const addressOffsets = vectors.map(({ offset }) => offset);
    this.#spans = vectors.flatMap(({ offset, layout }, index) =>
      layout.kind === 'span' ? [{ index, offset, elementBytes: (layout.target as Layout).size }] : [],
    );
    const count = OPERANDS + addressOffsets.length * OPERAND_NUMBERS;
    const numbers = new Float64Array(count + Math.ceil(argumentBytes / 8));
    numbers[1] = addressOffsets.length;
    numbers[2] = argumentBytes;
    for (const [index, offset] of addressOffsets.entries())
      numbers[OPERANDS + (index + 1) * OPERAND_NUMBERS - 1] = offset;
    this.numbers = numbers;
    this.view = new DataView(numbers.buffer, count * 8, argumentBytes);
  }

  writeShape({ id, maxBlockThreads }: LoadedKernel, shape: CheckedShape): void {
    if (this.#callsOffset !== undefined) this.view.setBigUint64(this.#callsOffset, BigInt(shape.calls()), true);
    this.numbers[0] = id;
    shape.write(this.numbers, SHAPE, maxBlockThreads);
    if (this.#callsOffset !== undefined) this.numbers[SHAPE] = blocksForEach(this.numbers[SHAPE]);
  }

  /** Under the leases, when the lengths are settled. */
  writeOperands(operands: readonly Operand[]): void {
    writeOperands(operands, this.numbers, OPERANDS);
    for (let i = 0; i < this.#spans.length; i++) {
      const { index, offset, elementBytes } = this.#spans[i];
      this.view.setBigUint64(offset + 8, BigInt((operands[index].end - operands[index].begin) / elementBytes), true);
    }
  }
}
