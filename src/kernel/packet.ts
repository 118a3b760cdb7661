// A launch as the addon takes it, in one array: see launchPacket in native/bindings/operations.cc.
import { type Claim, writeOperands } from '../lease/claim.js';
import { native, OPERAND_NUMBERS, type Status } from '../native/calls.js';
import type { CheckedShape } from './launch-shape.js';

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
  readonly #numbers: Float64Array;

  /** `addressOffsets` are where the vectors' addresses go among the argument bytes. */
  constructor(argumentBytes: number, addressOffsets: readonly number[]) {
    const count = OPERANDS + addressOffsets.length * OPERAND_NUMBERS;
    const numbers = new Float64Array(count + Math.ceil(argumentBytes / 8));
    numbers[1] = addressOffsets.length;
    numbers[2] = argumentBytes;
    for (const [index, offset] of addressOffsets.entries())
      numbers[OPERANDS + (index + 1) * OPERAND_NUMBERS - 1] = offset;
    this.#numbers = numbers;
    this.view = new DataView(numbers.buffer, count * 8, argumentBytes);
  }

  launch({ id, maxBlockThreads }: LoadedKernel, shape: CheckedShape, claims: readonly Claim[]): Status {
    const numbers = this.#numbers;
    numbers[0] = id;
    shape.write(numbers, SHAPE, maxBlockThreads);
    writeOperands(claims, numbers, OPERANDS);
    return native.kernels.launch(numbers);
  }
}
