// Loans of the shared vectors to the worker's borrowing process, and what gives those vectors new memory.
import { checkBlocks } from '../blocks.js';
import type { Answer, Errand } from '../borrower.js';
import type { Lane, Operation, Steps, Target } from '../lane.js';
import { WHOLE } from '../ledger.js';

const COMMON = { profiles: ['borrowers'], asyncOnly: true } as const;

/** Throws what the borrower met. */
async function send(lane: Lane, { range, view }: Target, mode: Errand['mode'], stamp = 0): Promise<Answer | undefined> {
  const { random } = lane;
  const answer = await lane.borrower?.ask({
    vector: range.vector,
    begin: view.begin,
    end: view.begin + view.length,
    mode,
    devices: [lane.device, random.pick([lane.device, 'cpu']), random.pick([lane.device, lane.gpu])],
    stamp,
    lingers: random.oneIn(2),
    timeoutMs: lane.wait?.timeoutMs,
  });
  if (answer?.error) throw Object.assign(new Error(answer.error.message), answer.error);
  return answer;
}

function writing(mode: 'write' | 'overwrite'): Operation {
  return {
    ...COMMON,
    name: `borrow to ${mode}`,
    weight: 100,
    *run(lane): Steps {
      const { ledger } = lane.checker;
      const target = lane.riskyTarget();
      // Others see all of it or none: what a killed borrower has half written must be poisoned.
      const stamp = ledger.begin(target.range, WHOLE);
      try {
        const answer = (yield send(lane, target, mode, stamp)) as Answer | undefined;
        if (answer) {
          ledger.raiseFloors(target.range, stamp);
          if (mode === 'write') checkBlocks(lane, target, answer.seen as Uint32Array);
        } else {
          yield target.view.readAsync(() => {}).catch(() => {}); // it waits for the end of the loan
          ledger.expectPoison(target.range);
        }
      } finally {
        ledger.end(stamp);
      }
    },
  };
}

export const LOANS: Operation[] = [
  writing('write'),
  writing('overwrite'),
  {
    ...COMMON,
    name: 'borrow to read',
    weight: 150,
    *run(lane): Steps {
      const target = lane.target();
      const answer = (yield send(lane, target, 'read')) as Answer | undefined;
      if (answer?.seen) checkBlocks(lane, target, answer.seen);
    },
  },
  {
    ...COMMON,
    name: 'move published vector',
    weight: 5,
    *run(lane): Steps {
      const view = lane.wholeTarget().view;
      yield lane.random.oneIn(2) ? view.reserveAsync(view.length + 1024, lane.wait) : view.shrinkToFitAsync(lane.wait);
    },
  },
];
