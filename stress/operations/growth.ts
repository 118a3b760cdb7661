// Operations that change a vector's length, capacity or storage, and the reads that run into them.
import { type RecordArray, UVec } from 'uvec';
import { counting } from '../fixtures.js';
import type { Lane, Operation, Steps } from '../lane.js';
import { type Log, parseLog, REFUSED, Row, rowsOf } from '../log.js';
import type { Vector } from '../plan.js';
import { LENGTH } from '../plan.js';
import { expectContents, owning } from '../private.js';

const LONGEST = 48;

function anywhere(lane: Lane): ReturnType<Lane['on']> {
  return lane.on(lane.random.oneIn(2) ? undefined : lane.device);
}

/** The ledger's vectors must keep their contents through a move, so it needs no entry. */
function anyShared(lane: Lane): Vector | Log {
  const { random, fixtures } = lane;
  return random.oneIn(2) ? lane.wholeTarget().view : random.pick([fixtures.log, ...fixtures.elastic]);
}

function freshRun(lane: Lane): Uint32Array {
  return counting(1 + lane.random.below(2 ** 30), lane.random.below(LONGEST));
}

function checkElastic(lane: Lane, values: ArrayLike<number>): void {
  const all = Array.from(values);
  const zerosFrom = all.includes(0) ? all.indexOf(0) : all.length;
  const sound = all.length < LONGEST && all.every((value, at) => value === (at < zerosFrom ? all[0] + at : 0));
  lane.expect(sound, `consecutive numbers and then zeros in a vector that changes size, not ${all.join(' ')}`);
}

function* append(lane: Lane, sourceOf: (ticket: number) => Parameters<Log['append']>[0]): Steps {
  const { log, receipts } = lane.fixtures;
  const ticket = receipts.issue();
  let index = REFUSED;
  try {
    index = yield log[lane.form('append')](sourceOf(ticket), anywhere(lane));
  } finally {
    receipts.enter(ticket, index);
  }
}

/** One random change, to the vector and to an array that stands for it. */
function* changeBoth(lane: Lane, vector: Vector, model: number[]): Steps {
  const { random } = lane;
  const options = { device: random.pick([undefined, 'cpu' as const, lane.gpu]) };
  if (random.oneIn(2)) {
    const values = freshRun(lane);
    const index: number = yield vector[lane.form('append')](values, options);
    lane.expect(index === model.length, `an append at ${model.length}, not at ${index}`);
    model.push(...values);
    return;
  }
  const [length, preserve] = [random.below(LONGEST), !random.oneIn(4)];
  yield vector[lane.form('resize')](length, { ...options, preserve });
  model.splice(preserve ? length : 0);
  while (model.length < length) model.push(0);
}

export const GROWTH: Operation[] = [
  { name: 'append rows', weight: 16, fault: 'copy', run: (lane) => append(lane, rowsOf) },
  {
    name: 'append a vector',
    weight: 6,
    fault: 'alloc',
    *run(lane): Steps {
      let source: Log | undefined;
      try {
        yield* append(lane, (ticket) => {
          source = UVec.from(rowsOf(ticket), { dtype: Row, device: lane.device });
          return source;
        });
      } finally {
        source?.dispose();
      }
    },
  },
  {
    name: 'read the log',
    weight: 4,
    fault: 'copy',
    *run(lane): Steps {
      const { log } = lane.fixtures;
      const { journal } = lane.checker;
      if (lane.random.oneIn(2)) yield log[lane.form('read')]((rows) => parseLog(rows, journal), lane.wait);
      else parseLog((yield log[lane.form('toTypedArray')](lane.wait)) as RecordArray<typeof Row>, journal);
    },
  },
  {
    name: 'reserve',
    weight: 5,
    fault: 'alloc',
    *run(lane): Steps {
      yield anyShared(lane)[lane.form('reserve')](LENGTH + lane.random.below(LONGEST), anywhere(lane));
    },
  },
  {
    name: 'shrinkToFit',
    weight: 5,
    fault: 'copy',
    *run(lane): Steps {
      yield anyShared(lane)[lane.form('shrinkToFit')](anywhere(lane));
    },
  },
  {
    name: 'resize',
    weight: 6,
    fault: 'launch',
    *run(lane): Steps {
      const { random, fixtures } = lane;
      const options = { ...anywhere(lane), preserve: !random.oneIn(8) };
      yield random.pick(fixtures.elastic)[lane.form('resize')](random.below(LONGEST), options);
    },
  },
  {
    name: 'clear',
    weight: 1,
    *run(lane): Steps {
      yield lane.random.pick(lane.fixtures.elastic)[lane.form('clear')](lane.wait);
    },
  },
  {
    name: 'swap shared vectors',
    weight: 3,
    *run(lane): Steps {
      const { random, fixtures } = lane;
      yield random.pick(fixtures.elastic)[lane.form('swap')](random.pick(fixtures.elastic), lane.wait);
    },
  },
  {
    name: 'swap in a new vector',
    weight: 6,
    run: (lane) =>
      owning(UVec.from(freshRun(lane), { device: lane.device }), function* (mine): Steps {
        yield lane.random.pick(lane.fixtures.elastic)[lane.form('swap')](mine, lane.wait);
        checkElastic(lane, yield mine[lane.form('toTypedArray')]());
      }),
  },
  {
    name: 'read what changes size',
    weight: 30,
    fault: 'copy',
    *run(lane): Steps {
      const vector = lane.random.pick(lane.fixtures.elastic);
      if (lane.random.oneIn(2)) yield vector[lane.form('read')]((values) => checkElastic(lane, values), lane.wait);
      else checkElastic(lane, yield vector[lane.form('toTypedArray')](lane.wait));
    },
  },
  {
    name: 'read a view that may be cut off',
    weight: 8,
    allows: { ERR_UVEC_RANGE: 'refused' },
    *run(lane): Steps {
      const begin = lane.random.below(LONGEST / 2);
      const view = lane.random.pick(lane.fixtures.elastic).view(begin, begin + 8);
      yield view[lane.form('read')]((values) => {
        lane.expect(values.length === 8, 'a view to keep its length');
        checkElastic(lane, values);
      }, lane.wait);
    },
  },
  {
    name: 'grow a private vector',
    weight: 2,
    fault: 'alloc',
    run: (lane) =>
      owning(UVec.zeros('uint32', 0, { device: lane.device }), function* (vector): Steps {
        const model: number[] = [];
        try {
          for (let change = 0; change < 4; change++) yield* changeBoth(lane, vector, model);
        } finally {
          yield* expectContents(lane, vector, model); // a change that failed has changed nothing
        }
      }),
  },
];
