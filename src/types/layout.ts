// How values of a type lie in memory.
import type { DType, HostArray } from './dtypes.js';

export interface Layout {
  readonly dtype: DType;
  /** Equal for equal types, and only for those. */
  readonly name: string;
  readonly size: number;
  readonly alignment: number;
  /** 0 for a scalar, and otherwise one more than its deepest part. */
  readonly depth: number;
  /** What sort of C type matches. */
  readonly kind: 'signed' | 'unsigned' | 'float' | 'half' | 'pointer' | 'span' | 'record';
  /** For a pointer or a span, what it points to. */
  readonly target?: Layout;
  /** For a scalar, the class of the typed array that holds its bits. */
  readonly arrayName?: string;
  /** If it has padding: 0 for each byte of that, and 255 for the others. */
  readonly mask?: Uint8Array | undefined;
  read(view: DataView, offset: number): unknown;
  /** Throws for a value that the type cannot hold, perhaps after writing some of it. */
  write(view: DataView, offset: number, value: unknown): void;
  array(buffer: ArrayBufferLike, byteOffset: number, length: number, isReadonly?: boolean): HostArray<DType>;
}

/** Places members one after another, as C does. */
export function placeMembers(members: readonly Layout[]): { offsets: number[]; end: number } {
  let end = 0;
  const offsets = members.map(({ size, alignment }) => {
    const offset = Math.ceil(end / alignment) * alignment;
    end = offset + size;
    return offset;
  });
  return { offsets, end };
}

/** One element's bytes, with zero padding. Throws for a value that does not fit. */
export function encode(layout: Layout, value: unknown): Uint8Array {
  // From Buffer's pool: a small array with a buffer of its own costs ten times as much.
  const bytes = Buffer.allocUnsafe(layout.size).fill(0);
  layout.write(new DataView(bytes.buffer, bytes.byteOffset, layout.size), 0, value);
  return bytes;
}

export function decode(layout: Layout, bytes: NodeJS.TypedArray, index = 0): unknown {
  return layout.read(new DataView(bytes.buffer, bytes.byteOffset + index * layout.size, layout.size), 0);
}
