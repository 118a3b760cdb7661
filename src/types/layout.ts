// How values of a type lie in memory.
import type { DType, HostArray } from './dtypes.js';

export interface Layout {
  /** Equal for equal types, and only for those. */
  readonly name: string;
  readonly size: number;
  readonly alignment: number;
  /** What sort of C type matches. */
  readonly kind: 'signed' | 'unsigned' | 'float' | 'half' | 'pointer' | 'span' | 'record';
  /** For a pointer or a span, what it points to. */
  readonly target?: ElementLayout;
  read(view: DataView, offset: number): unknown;
  /** Throws DTYPE for a value that the type cannot hold. */
  write(view: DataView, offset: number, value: unknown): void;
}

export interface ElementLayout extends Layout {
  readonly dtype: DType;
  /** The class of the typed array that holds its bits. */
  readonly arrayName: string;
  array(buffer: ArrayBufferLike, byteOffset: number, length: number): HostArray<DType>;
}
