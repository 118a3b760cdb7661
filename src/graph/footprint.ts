// What a list of calls touches as a whole: which bytes must be valid beforehand, and which are written.
import { type Mode, type Operand, OVERWRITE, READ, WRITE } from '../lease/claim.js';

/** Of one vector. `accesses` are in the order of the calls, with each call's reads ahead of its writes. */
function footprintOn(accesses: readonly Operand[]): Operand[] {
  const bounds = [...new Set(accesses.flatMap(({ begin, end }) => [begin, end]))].sort((a, b) => a - b);
  const indexOf = new Map(bounds.map((bound, index) => [bound, index]));
  // The mode of the bytes from each bound to the next.
  const modes = new Array<Mode | undefined>(bounds.length);
  for (const { begin, end, mode } of accesses) {
    for (let index = indexOf.get(begin) as number; bounds[index] < end; index++) {
      modes[index] ??= mode;
      if (modes[index] === READ && mode !== READ) modes[index] = WRITE;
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

/** Disjoint ranges. One that is overwritten before anything reads it is OVERWRITE, and so is not copied in. */
export function footprintOf(calls: readonly (readonly Operand[])[]): Operand[] {
  const byVector = new Map<number, Map<string, Operand>>();
  for (const operands of calls) {
    for (const operand of operands.toSorted((a, b) => Number(a.mode === OVERWRITE) - Number(b.mode === OVERWRITE))) {
      const { storage, begin, end, mode } = operand;
      const accesses = byVector.get(storage.id) ?? new Map<string, Operand>();
      // An access that is repeated adds nothing.
      byVector.set(storage.id, accesses.set(`${begin} ${end} ${mode}`, operand));
    }
  }
  return [...byVector.values()].flatMap((accesses) => footprintOn([...accesses.values()]));
}
