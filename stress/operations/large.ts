// Operations on the large vectors of every profile but the default one.
import { trim, UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import { checkBlocks } from '../blocks.js';
import { exchange, gather } from '../kernels.js';
import type { Lane, Operation, Steps, Target } from '../lane.js';
import type { Vector } from '../plan.js';
import { isEmulated } from '../plan.js';
import { owning } from '../private.js';

const EVERYWHERE = ['large', 'writers', 'losses', 'pool', 'borrowers'] as const;

/** Checks a private vector that has been given the target's elements. */
function* checkCopy(lane: Lane, target: Target, copy: Vector): Steps {
  yield copy[lane.form('read')]((elements) => checkBlocks(lane, target, elements));
}

export const LARGE: Operation[] = [
  {
    name: 'fill blocks',
    profiles: EVERYWHERE,
    weight: 30,
    writes: true,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      yield* lane.write(target, (stamp) => target.view[lane.form('fill')](stamp, lane.on(lane.gpu)));
    },
  },
  {
    name: 'copy blocks in',
    profiles: ['large', 'losses', 'pool'],
    weight: 10,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const { view } = target;
      yield* lane.write(target, (stamp) => {
        // An injected fault may break a staged upload off, which is allowed to poison its range.
        if (lane.plan.faults > 0) lane.checker.ledger.expectPoison(target.range);
        return view[lane.form('copyFrom')](new Uint32Array(view.length).fill(stamp), lane.on(lane.device));
      });
    },
  },
  {
    name: 'read blocks',
    profiles: EVERYWHERE,
    weight: 20,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.target();
      yield target.view[lane.form('read')]((elements) => checkBlocks(lane, target, elements), lane.wait);
    },
  },
  {
    name: 'write blocks',
    profiles: EVERYWHERE,
    weight: 5,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.riskyTarget();
      yield* lane.write(target, (stamp) =>
        target.view[lane.form('write')]((elements) => {
          checkBlocks(lane, target, elements);
          elements.fill(stamp);
        }, lane.wait),
      );
    },
  },
  {
    name: 'copy blocks out',
    profiles: EVERYWHERE,
    weight: 10,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.target();
      const elements: Uint32Array = yield target.view[lane.form('toTypedArray')](lane.wait);
      checkBlocks(lane, target, elements);
    },
  },
  {
    name: 'clone blocks',
    profiles: EVERYWHERE,
    weight: 5,
    fault: 'alloc',
    *run(lane): Steps {
      const target = lane.target();
      const clone: Vector = yield target.view[lane.form('clone')](lane.wait);
      yield* owning(clone, () => checkCopy(lane, target, clone));
    },
  },
  {
    name: 'launch on blocks',
    profiles: EVERYWHERE,
    weight: 30,
    fault: 'launch',
    *run(lane): Steps {
      const writes = lane.random.oneIn(3);
      const target = writes ? lane.riskyTarget() : lane.target();
      const { view: data } = target;
      const options = { ...lane.on(lane.gpu), threads: data.length };
      yield* owning(UVec.zeros('uint32', data.length), function* (seen): Steps {
        const args = { data, seen, length: data.length };
        if (writes) yield* lane.write(target, (stamp) => exchange[lane.form('launch')]({ ...args, stamp }, options));
        else yield gather[lane.form('launch')](args, options);
        yield* checkCopy(lane, target, seen);
      });
    },
  },
  {
    name: 'prefetch blocks',
    profiles: EVERYWHERE,
    weight: 5,
    asyncOnly: true,
    fault: 'copy',
    *run(lane): Steps {
      yield lane.target().view.prefetch(lane.device, lane.wait);
    },
  },
  {
    name: 'keepOn',
    profiles: ['losses'],
    weight: 3,
    fault: 'alloc',
    *run(lane): Steps {
      yield lane.wholeTarget().view[lane.form('keepOn')](lane.random.oneIn(4) ? null : lane.device, lane.wait);
    },
  },
  {
    name: 'outlive the GPU',
    profiles: ['losses'],
    weight: 10,
    asyncOnly: true,
    *run(lane): Steps {
      const { random, gpu } = lane;
      const vector: Vector = yield UVec.fromAsync(new Uint32Array(1 + random.below(2 ** 18)), { keepOn: 'cpu' });
      yield* owning(vector, function* (): Steps {
        const value = 1 + random.below(2 ** 30);
        yield vector.fillAsync(value, { device: gpu });
        yield vector.prefetch('cpu');
        yield new Promise((resolve) => setTimeout(resolve, 10));
        const found: unknown = yield vector.readAsync((elements) => elements.at(-1)).catch(String);
        lane.expect(found === value, `${value} in a copy that had arrived on the host, not ${found}`);
      });
    },
  },
  {
    // The host's cached blocks are pinned already.
    name: 'refuse pinning',
    profiles: ['losses'],
    weight: 3,
    *run(lane): Steps {
      if (isEmulated(lane.gpu)) failNext(lane.gpu, 'pin');
      yield trim('cpu');
    },
  },
];
