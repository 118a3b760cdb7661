// uvec/ops on a shared vector. Each call gives what it has read, or sets every element to one stamp.
import { UVec } from 'uvec';
import * as all from 'uvec/ops';
import { counting } from '../fixtures.js';
import type { Lane, Operation, Steps } from '../lane.js';
import type { Vector } from '../plan.js';
import { owning } from '../private.js';

const ops = { ...all };

/** `call` gives the elements of the view in their order, in `out`. `positions` counts from 0. */
function reading(name: string, call: (lane: Lane, view: Vector, out: Vector, positions: Vector) => unknown): Operation {
  return {
    name,
    weight: 4,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const seen = lane.scratch(target);
      yield* owning(UVec.from(counting(0, seen.length)), function* (positions) {
        yield call(lane, target.view, seen, positions);
      });
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'stale-read');
    },
  };
}

function writing(
  name: string,
  call: (lane: Lane, view: Vector, stamps: Vector, positions: Vector) => unknown,
): Operation {
  return {
    name,
    weight: 4,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const stamps = lane.scratch(target);
      yield* owning(UVec.from(counting(0, stamps.length)), (positions) =>
        lane.write(target, (stamp) => {
          stamps.fill(stamp);
          return call(lane, target.view, stamps, positions);
        }),
      );
    },
  };
}

const into = (lane: Lane, out: Vector) => ({ ...lane.on(lane.device), out });
const column = (view: Vector) => view.tensor([view.length, 1]);

const bytesOf = (view: Vector, width: number) => view.reinterpret('uint8').tensor([-1, width]);

/** Multiplies each byte by 1. */
function copyByProduct(lane: Lane, source: Vector, out: Vector, spare: Vector): unknown {
  spare.set(0, 1);
  const one = bytesOf(spare, 1).slice(0, 0, 1);
  return ops[lane.form('matmul')](bytesOf(source, 1), one, { ...lane.on(lane.device), out: bytesOf(out, 1) });
}

export const OPS: Operation[] = [
  reading('convert', (lane, view, out) => ops[lane.form('convert')](view, 'uint32', into(lane, out))),
  reading('max', (lane, view, out) => ops[lane.form('max')](column(view), { ...into(lane, out), axis: 1 })),
  reading('map', (lane, view, out) =>
    ops[lane.form('map')]({ view, zero: 0 }, ({ view, zero }) => view + zero, into(lane, out)),
  ),
  reading('lazy', (lane, view, out) => {
    const twice = ops.lazy({ a: column(view), b: column(view) }, ({ a, b }) => (a === b ? a : 0), { dtype: 'uint32' });
    return ops[lane.form('min')](twice, { ...into(lane, out), axis: 1 });
  }),
  reading('gather', (lane, view, out, positions) => ops[lane.form('gather')](view, positions, into(lane, out))),
  reading('select', (lane, view, out, positions) => {
    positions.set(0, 1);
    return ops[lane.form('select')](view, positions, into(lane, out));
  }),
  reading('matmul', copyByProduct),
  {
    name: 'nearest',
    weight: 4,
    fault: 'launch',
    // Each byte is a query, and the rows are all values of a byte, so the nearest row's index is that byte.
    *run(lane): Steps {
      const target = lane.target();
      const seen = lane.scratch(target);
      yield* owning(UVec.from(Uint8Array.from(counting(0, 256))), function* (rows) {
        const search = ops[lane.form('nearest')](bytesOf(target.view, 1), rows, 1, lane.on(lane.device));
        const found = (yield search) as Awaited<typeof search>;
        try {
          yield ops[lane.form('convert')](found.indices, 'uint8', { ...lane.on(lane.device), out: bytesOf(seen, 1) });
        } finally {
          found.dispose();
        }
      });
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'stale-read');
    },
  },
  writing('matmul-into', (lane, view, stamps, spare) => copyByProduct(lane, stamps, view, spare)),
  writing('map-into', (lane, view, stamps) =>
    ops[lane.form('map')]({ view, stamps }, ({ stamps }) => stamps, into(lane, view)),
  ),
  writing('sort', (lane, view, stamps) => ops[lane.form('sort')](stamps, into(lane, view))),
  writing('scan', (lane, view, stamps) => ops[lane.form('scan')](column(stamps), { ...into(lane, view), axis: 1 })),
  writing('scatter', (lane, view, stamps, positions) =>
    ops[lane.form('scatter')](view, positions, stamps, lane.on(lane.device)),
  ),
];
