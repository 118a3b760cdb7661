// Batches of ranges into and out of a shared vector.
import { copyRanges, copyRangesAsync } from 'uvec';
import type { Lane, Operation, Steps } from '../lane.js';

/** Two ranges, the later first, that cover `length` elements on both sides. */
function halves(lane: Lane, length: number): Record<'sourceBegins' | 'targetBegins' | 'lengths', number[]> {
  const middle = lane.random.below(length + 1);
  return { sourceBegins: [middle, 0], targetBegins: [middle, 0], lengths: [length - middle, middle] };
}

export const RANGES: Operation[] = [
  {
    name: 'copyRanges in',
    weight: 15,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const source = lane.scratch(target);
      const batch = { source, target: target.view, ...halves(lane, source.length), ...lane.on(lane.device) };
      yield* lane.write(target, (stamp) => {
        source.fill(stamp, { device: lane.random.oneIn(2) ? 'cpu' : lane.gpu });
        return (lane.blocking ? copyRanges : copyRangesAsync)({ ...batch, checkOverlap: lane.random.oneIn(2) });
      });
    },
  },
  {
    name: 'copyRanges out',
    weight: 15,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const seen = lane.scratch(target);
      const batch = { source: target.view, target: seen, ...halves(lane, seen.length), ...lane.on(lane.device) };
      yield (lane.blocking ? copyRanges : copyRangesAsync)(batch);
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'stale-read');
    },
  },
];
