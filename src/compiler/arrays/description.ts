// All that the code of an array kernel depends on. It is plain data, and its JSON is the kernel's key.
import type { ScalarType } from '../../types/descriptors.js';
import type { Target } from '../variants.js';
import type { Argument, Size } from './arguments.js';
import type { ElementFunction } from './element-function.js';
import type { Schedule } from './schedule.js';

export interface OperandDescription {
  /** A numbering has neither of these two. */
  readonly span?: Argument;
  readonly dtype?: ScalarType;
  readonly origin: Size;
  /** Its strides along those axes. There is only one if they continue each other. */
  readonly kept: readonly Size[];
  readonly walked: readonly Size[];
  /** Whether a pack of it is aligned, and so takes one access. */
  readonly isPacked: boolean;
}

/** A source. Its inputs are earlier terms. */
export type Term =
  | { readonly kind: 'operand'; readonly dtype: ScalarType | undefined; readonly operand: number }
  | { readonly kind: 'given'; readonly dtype: ScalarType; readonly place: Argument }
  | {
      readonly kind: 'call';
      readonly dtype: ScalarType;
      readonly fn: ElementFunction;
      readonly inputs: readonly number[];
    }
  | { readonly kind: 'conversion'; readonly dtype: ScalarType; readonly inputs: readonly number[] };

export interface Description extends Omit<Schedule, 'members' | 'partLength'> {
  readonly target: Target;
  readonly isWide: boolean;
  /** The sizes of all but the first of those axes, as divisors. */
  readonly kept: readonly Size[];
  readonly walked: readonly Size[];
  /** The places along the kept axes, as a divisor, and those along the walked ones. */
  readonly outputs: Size;
  readonly length: Size;
  /** Undefined if one team walks all the way. */
  readonly split: { readonly partLength: Size; readonly blocksPerPart: Size } | undefined;
  /** The binary logarithm of a team's threads. */
  readonly memberBits: Size;
  /** Whether the walk may end within a pack. */
  readonly hasTail: boolean;
  /** The last operands must stay below these. */
  readonly bounds: readonly Size[];
  readonly operands: readonly OperandDescription[];
  readonly terms: readonly Term[];
  /** The terms by the names that the job has given them. */
  readonly names: Readonly<Record<string, number>>;
}
