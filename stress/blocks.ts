// In a large shared vector, each entry of the ledger stands for a block of elements that are always written together.
import type { Lane, Target } from './lane.js';
import { PROFILES } from './profiles.js';

/** What no write stores, so that the checker reports it. */
const MIXED = 0;

/** The value of each block, going by its first, middle and last element. */
export function blockValues(elements: ArrayLike<number>, blockLength: number): number[] {
  return Array.from({ length: elements.length / blockLength }, (_, block) => {
    const first = block * blockLength;
    const others = [elements[first + (blockLength >> 1)], elements[first + blockLength - 1]];
    return others.every((value) => value === elements[first]) ? elements[first] : MIXED;
  });
}

export function checkBlocks(lane: Lane, target: Target, elements: ArrayLike<number>): void {
  lane.expect(elements.length === target.view.length, `${target.view.length} elements, not ${elements.length}`);
  lane.check(target, blockValues(elements, PROFILES[lane.plan.profile].blockLength));
}
