// The records of a zip archive, as in section 4.3 of PKWARE's APPNOTE.TXT:
//
//   for each member: its header | its bytes | a descriptor, if it is deflated
//   for each member: its entry in the directory
//   the end records
//
// They are made here because zip libraries want all of a member's bytes in a stream, while the addon's threads write ours.

export interface ZipMember {
  readonly name: string;
  readonly isDeflated: boolean;
  /** Where its header begins. */
  readonly offset: number;
  readonly bytes: number;
  readonly packedBytes: number;
  readonly crc: number;
}

type Field = readonly [bytes: 2 | 4 | 8, value: number];

/** In a field of four bytes, it refers to the zip64 record that has the value. */
export const SEE_ZIP64 = 0xffffffff;
const [VERSION, VERSION_ZIP64, MADE_ON_UNIX] = [20, 45, 3 << 8];
const [HAS_DESCRIPTOR, UTF8_NAME] = [1 << 3, 1 << 11];
export const [STORED, DEFLATED] = [0, 8];
/** With NumPy's fixed date, equal values give equal files. */
const FIRST_OF_1980 = (1 << 5) | 1;
const FILE_MODE = 0o100664;
const NO_EXTRA = Buffer.alloc(0);

function record(fields: readonly Field[], ...rest: Buffer[]): Buffer {
  const head = Buffer.allocUnsafe(fields.reduce((sum, [bytes]) => sum + bytes, 0));
  let at = 0;
  for (const [bytes, value] of fields)
    at = bytes === 8 ? head.writeBigUInt64LE(BigInt(value), at) : head.writeUIntLE(value, at, bytes);
  return Buffer.concat([head, ...rest]);
}

function zip64Extra(values: readonly number[]): Buffer {
  if (values.length === 0) return NO_EXTRA;
  return record([[2, 1], [2, 8 * values.length], ...values.map((value): Field => [8, value])]);
}

/** A header comes before the deflated size is known, and deflate adds far less than 1 % to any bytes. */
const isLarge = ({ bytes, isDeflated }: ZipMember): boolean => bytes * (isDeflated ? 1.01 : 1) >= SEE_ZIP64;

/** What a header and an entry have in common, from the version that is needed to the length of the extra field. */
function description({ name, isDeflated, crc, packedBytes, bytes }: ZipMember, extra: Buffer): Field[] {
  const isZip64 = extra.length > 0;
  return [
    [2, isZip64 ? VERSION_ZIP64 : VERSION],
    [2, UTF8_NAME | (isDeflated ? HAS_DESCRIPTOR : 0)],
    [2, isDeflated ? DEFLATED : STORED],
    [2, 0], // the time
    [2, FIRST_OF_1980],
    [4, crc],
    [4, isZip64 ? SEE_ZIP64 : packedBytes],
    [4, isZip64 ? SEE_ZIP64 : bytes],
    [2, Buffer.byteLength(name)],
    [2, extra.length],
  ];
}

/** A stored member's header has its CRC and size, since a streaming reader has no other way to find its end. */
export function header(member: ZipMember): Buffer {
  const known = member.isDeflated ? { ...member, crc: 0, bytes: 0, packedBytes: 0 } : member;
  const extra = zip64Extra(isLarge(member) ? [known.bytes, known.packedBytes] : []);
  return record([[4, 0x04034b50], ...description(known, extra)], Buffer.from(member.name), extra);
}

/** The length of its header, which is known before its CRC is. */
export const headerBytes = (member: ZipMember): number =>
  30 + Buffer.byteLength(member.name) + (isLarge(member) ? 20 : 0);

export function descriptor(member: ZipMember): Buffer {
  const width = isLarge(member) ? 8 : 4;
  return record([
    [4, 0x08074b50],
    [4, member.crc],
    [width, member.packedBytes],
    [width, member.bytes],
  ]);
}

export function directoryEntry(member: ZipMember): Buffer {
  const { name, bytes, packedBytes, offset } = member;
  const isZip64 = isLarge(member) || offset >= SEE_ZIP64;
  const extra = zip64Extra(isZip64 ? [bytes, packedBytes, offset] : []);
  const fields: Field[] = [
    [4, 0x02014b50],
    [2, MADE_ON_UNIX | VERSION_ZIP64],
    ...description(member, extra),
    [2, 0], // the comment's length
    [2, 0], // the disk
    [2, 0], // internal attributes
    [4, FILE_MODE * 2 ** 16],
    [4, isZip64 ? SEE_ZIP64 : offset],
  ];
  return record(fields, Buffer.from(name), extra);
}

/** The directory lies from `begin` to `end`, and must have fewer than 65,535 entries. */
export function endRecords(entries: number, begin: number, end: number): Buffer {
  const last = record([
    [4, 0x06054b50],
    [4, 0], // this disk, and the directory's
    [2, entries], // on this disk
    [2, entries],
    [4, Math.min(end - begin, SEE_ZIP64)],
    [4, Math.min(begin, SEE_ZIP64)],
    [2, 0], // the comment's length
  ]);
  if (end < SEE_ZIP64) return last;
  const zip64: Field[] = [
    [4, 0x06064b50],
    [8, 44], // the bytes of this record that follow
    [2, MADE_ON_UNIX | VERSION_ZIP64],
    [2, VERSION_ZIP64],
    [8, 0], // this disk, and the directory's
    [8, entries], // on this disk
    [8, entries],
    [8, end - begin],
    [8, begin],
  ];
  const locator: Field[] = [
    [4, 0x07064b50],
    [4, 0], // the disk of the record above
    [8, end],
    [4, 1], // the number of disks
  ];
  return record([...zip64, ...locator], last);
}
