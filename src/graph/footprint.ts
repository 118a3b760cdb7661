// What a list of calls touches as a whole: which bytes must be valid beforehand, and which are written.
import { type Operand, OVERWRITE, PATCH, READ, WRITE } from '../lease/claim.js';

/** Gives the lowest index from `index` on that has not been taken. Each taken index points to a later one. */
function nextFree(later: Int32Array, index: number): number {
  let at = index;
  for (; later[at] !== at; at = later[at]) later[at] = later[later[at]];
  return at;
}

/** Of one vector. `accesses` are in the order of the calls, with each call's reads ahead of its writes. */
function footprintOn(accesses: readonly Operand[]): Operand[] {
  const bounds = [...new Set(accesses.flatMap(({ begin, end }) => [begin, end]))].sort((a, b) => a - b);
  const indexOf = new Map(bounds.map((bound, index) => [bound, index]));
  // The mode of the bytes from each bound to the next is that of their first access, unless a write follows a read.
  const modes = new Array<Operand['mode'] | undefined>(bounds.length);
  const [untouched, unwritten] = [0, 1].map(() => Int32Array.from(bounds.keys()));
  for (const { begin, end, mode } of accesses) {
    // Each stretch is visited at its first access and at its first write only, however many accesses cover it.
    const later = mode === READ ? untouched : unwritten;
    for (let at = nextFree(later, indexOf.get(begin) as number); bounds[at] < end; at = nextFree(later, at)) {
      modes[at] = modes[at] === undefined ? mode : WRITE;
      if (untouched[at] === at) untouched[at] = at + 1;
      later[at] = at + 1;
    }
  }
  const parts: Operand[] = [];
  for (const [index, mode] of modes.entries()) {
    if (mode === undefined) continue;
    const joins = index > 0 && modes[index - 1] === mode;
    const begin = joins ? (parts.pop() as Operand).begin : bounds[index];
    parts.push({ storage: accesses[0].storage, begin, end: bounds[index + 1], mode });
  }
  return parts;
}

/** Within one call, an access that needs more of the old contents counts as the earlier. */
const ORDER = { [READ]: 0, [WRITE]: 0, [PATCH]: 1, [OVERWRITE]: 2 };

/** Disjoint ranges. One that is overwritten before anything reads it is OVERWRITE, and so is not copied in. */
export function footprintOf(calls: readonly (readonly Operand[])[]): Operand[] {
  const byVector = new Map<number, Map<string, Operand>>();
  for (const operands of calls) {
    for (const operand of operands.toSorted((a, b) => ORDER[a.mode] - ORDER[b.mode])) {
      const { storage, begin, end, mode } = operand;
      const accesses = byVector.get(storage.id) ?? new Map<string, Operand>();
      // An access that is repeated adds nothing.
      byVector.set(storage.id, accesses.set(`${begin} ${end} ${mode}`, operand));
    }
  }
  return [...byVector.values()].flatMap((accesses) => footprintOn([...accesses.values()]));
}
