// The arguments of built-in kernels as bytes. generated/kernels.ts has the layout of each kernel's struct.

/** Bytes of one of a command's operands, counted from its start. */
export interface Part {
  readonly operand: number;
  readonly begin: number;
  readonly end: number;
  /** The kernel only reads it. Any other part that may be written is poisoned if a later launch is refused. */
  readonly isOnlyRead?: boolean;
}

export type Scalar = number | bigint | boolean;

interface Field {
  readonly offset: number;
  readonly kind: 'span' | 'address' | 'u64' | 'u32' | 'u8' | Struct<unknown>;
  /** From one element to the next, or 0 if it is no array. */
  readonly stride: number;
}

export interface Struct<Values> {
  readonly bytes: number;
  readonly fields: ReadonlyMap<string, Field>;
  /** Only for its type. */
  readonly values?: Values;
}

/** The addon puts the address of the part at `offset` among the arguments. */
export interface Slot {
  readonly part: Part;
  readonly offset: number;
}

export interface Arguments {
  readonly args: Uint8Array;
  readonly slots: readonly Slot[];
}

/** Writes a whole number in 64 bits, without the cost of a bigint. */
export function writeCount(view: DataView, at: number, count: number): void {
  view.setUint32(at, count, true);
  view.setUint32(at + 4, Math.floor(count / 2 ** 32), true);
}

const SLAB_BYTES = 16384;
let slab = new ArrayBuffer(0);
let slabUsed = 0;

/**
 * Aligned for any number, and far quicker than a buffer of their own. They are not from Buffer's pool, which any code
 * in the thread can reach through another Buffer.
 */
export function pooledZeros(bytes: number): Uint8Array {
  if (slabUsed + bytes > slab.byteLength) {
    slab = new ArrayBuffer(Math.max(SLAB_BYTES, bytes));
    slabUsed = 0;
  }
  const zeros = new Uint8Array(slab, slabUsed, bytes);
  slabUsed += Math.ceil(bytes / 8) * 8;
  return zeros;
}

function write(view: DataView, slots: Slot[], at: number, kind: Field['kind'], value: unknown): void {
  if (value === undefined) return;
  if (kind === 'u64') {
    if (typeof value === 'bigint') view.setBigUint64(at, value, true);
    else writeCount(view, at, Number(value));
  } else if (kind === 'u32') view.setUint32(at, Number(value), true);
  else if (kind === 'u8') view.setUint8(at, Number(value));
  else if (kind === 'span' || kind === 'address') {
    const part = value as Part;
    if (part.begin < part.end) slots.push({ part, offset: at });
    if (kind === 'span') writeCount(view, at + 8, part.end - part.begin);
  } else {
    for (const name in value) {
      const { offset, kind: inner, stride } = kind.fields.get(name) as Field;
      const member = (value as Record<string, unknown[]>)[name];
      if (stride === 0) write(view, slots, at + offset, inner, member);
      else for (let i = 0; i < member.length; i++) write(view, slots, at + offset + i * stride, inner, member[i]);
    }
  }
}

/** Later values are added to the first. A field that is left out is 0, or an empty span. */
export function encodeStruct<Values>(struct: Struct<Values>, values: Values | readonly Values[]): Arguments {
  const slots: Slot[] = [];
  const args = pooledZeros(struct.bytes);
  const view = new DataView(args.buffer, args.byteOffset, args.length);
  if (Array.isArray(values)) for (const each of values) write(view, slots, 0, struct as Struct<unknown>, each);
  else write(view, slots, 0, struct as Struct<unknown>, values);
  return { args, slots };
}
