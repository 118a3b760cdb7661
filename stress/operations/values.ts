// Operations that take a vector as a value: copying, comparing, hashing and going through it.
import { UVec } from 'uvec';
import { holdRead } from '../holding.js';
import type { Operation, Steps } from '../lane.js';
import { Row, rowsOf } from '../log.js';
import type { Vector } from '../plan.js';
import { owning } from '../private.js';

export const VALUES: Operation[] = [
  {
    name: 'clone',
    weight: 12,
    fault: 'alloc',
    *run(lane): Steps {
      const target = lane.random.oneIn(8) ? lane.wholeTarget() : lane.target();
      const clone: Vector = yield target.view[lane.form('clone')](lane.wait);
      const ceiling = lane.checker.ledger.now();
      yield* owning(clone, () => lane.checkScratch(target, clone, ceiling, 'stale-read'));
    },
  },
  {
    // The lease keeps the range as it was seen, so the answers are known.
    name: 'equals and hash',
    weight: 6,
    fault: 'launch',
    blockingOnly: true,
    *run(lane): Steps {
      const target = lane.target();
      const { view } = target;
      yield view.read((array) => {
        holdRead(lane, target, array);
        const values = Uint32Array.from(array);
        const same = lane.random.oneIn(2);
        if (!same) values[lane.random.below(values.length)]++;
        const other = UVec.from(values, { device: lane.device });
        try {
          lane.expect(view.equals(other) === same, `equals() to give ${same}`);
          lane.expect((view.hash() === other.hash()) === same, `${same ? 'equal' : 'different'} hashes`);
        } finally {
          other.dispose();
        }
      }, lane.wait);
    },
  },
  {
    name: 'compare structs',
    weight: 2,
    fault: 'launch',
    *run(lane): Steps {
      const rows = rowsOf(1 + lane.random.below(2 ** 30));
      yield* owning(UVec.from(rows, { dtype: Row, device: lane.gpu }), (clean) =>
        owning(UVec.zeros(Row, rows.length), function* (padded): Steps {
          padded.write((array) => {
            for (const [index, row] of rows.entries()) array.set(index, row);
            array.bytes[Row.offsets.ticket - 1] = 0xff;
          });
          yield padded.prefetch(lane.device);
          lane.expect(yield clean[lane.form('equals')](padded), 'padding not to count in equals()');
          const hash: bigint = yield clean[lane.form('hash')]();
          lane.expect(hash === (yield padded[lane.form('hash')]()), 'padding not to count in a hash');
        }),
      );
    },
  },
  {
    // Each element must be as it was at some moment of its own step.
    name: 'iterate',
    weight: 8,
    fault: 'copy',
    blockingOnly: true,
    *run(lane): Steps {
      const { range, view } = lane.target();
      const elements = view[Symbol.iterator]();
      for (let begin = range.begin; begin < range.end; begin++) {
        const element = { vector: range.vector, begin, end: begin + 1 };
        const floors = lane.checker.floors(element);
        lane.check({ range: element, view, floors }, [yield elements.next().value]);
      }
      lane.expect(elements.next().done === true, 'iteration to end with the view');
    },
  },
];
