// The library's own operations on a shared vector, which may only queue their work.
import { synchronize, synchronizeAsync } from 'uvec';
import { holdWrite } from '../holding.js';
import { exchange, exchangeEach, gather, stampEach } from '../kernels.js';
import type { Operation, Steps } from '../lane.js';

export const CONTENTS: Operation[] = [
  {
    name: 'get',
    weight: 60,
    *run(lane): Steps {
      const target = lane.elementTarget();
      const value: number = yield target.view[lane.form('get')](target.range.begin, lane.wait);
      lane.check(target, [value]);
    },
  },
  {
    name: 'set',
    weight: 40,
    *run(lane): Steps {
      const target = lane.elementTarget();
      yield* lane.write(target, (stamp) => target.view[lane.form('set')](target.range.begin, stamp, lane.wait));
    },
  },
  {
    name: 'fill',
    weight: 70,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.random.oneIn(16) ? lane.wholeTarget() : lane.target();
      const options = lane.on(lane.random.oneIn(4) ? undefined : lane.device);
      yield* lane.write(target, (stamp) => target.view[lane.form('fill')](stamp, options));
    },
  },
  {
    name: 'copyFrom an array',
    weight: 25,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.target();
      const { view } = target;
      const array = new Uint32Array(view.length);
      yield* lane.write(target, (stamp) => view[lane.form('copyFrom')](array.fill(stamp), lane.on(lane.device)));
    },
  },
  {
    name: 'copyFrom a vector',
    weight: 20,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.target();
      const source = lane.scratch(target);
      yield* lane.write(target, (stamp) => {
        source.fill(stamp, { device: lane.random.oneIn(2) ? 'cpu' : lane.gpu });
        return target.view[lane.form('copyFrom')](source, lane.on(lane.device));
      });
    },
  },
  {
    name: 'copyTo',
    weight: 25,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.target();
      const array = new Uint32Array(target.view.length);
      yield target.view[lane.form('copyTo')](array, lane.wait);
      lane.check(target, array);
    },
  },
  {
    name: 'toTypedArray',
    weight: 20,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.random.oneIn(4) ? lane.wholeTarget() : lane.target();
      lane.check(target, yield target.view[lane.form('toTypedArray')](lane.wait));
    },
  },
  {
    // The copy may still be queued when the write comes, and must not see it.
    name: 'copy out, then overwrite',
    weight: 25,
    fault: 'copy',
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const copy = lane.scratch(target);
      yield copy[lane.form('copyFrom')](target.view, lane.on(lane.device));
      const ceiling = lane.checker.ledger.now();
      yield target.view[lane.form('overwrite')]((array) => holdWrite(lane, target, array, 'overwrite'), lane.wait);
      yield* lane.checkScratch(target, copy, ceiling, 'stale-read');
    },
  },
  {
    name: 'launch that reads',
    weight: 25,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const { view: data } = target;
      const seen = lane.scratch(target);
      const options = { ...lane.on(lane.device), threads: data.length };
      yield gather[lane.form('launch')]({ data, seen, length: data.length }, options);
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'stale-read');
    },
  },
  {
    name: 'launch that writes',
    weight: 25,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const { view: data } = target;
      const seen = lane.scratch(target);
      const options = { ...lane.on(lane.device), threads: data.length };
      yield* lane.write(target, (stamp) =>
        (lane.random.oneIn(2) ? exchange : exchangeEach)[lane.form('launch')](
          { data, seen, length: data.length, stamp },
          options,
        ),
      );
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'lost-write');
    },
  },
  {
    // Never on a real GPU, where it would need NVRTC.
    name: 'batchedCopy',
    weight: 5,
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const { view: data } = target;
      const { device } = lane;
      const options = { ...lane.on(device.startsWith('cuda') ? 'cpu' : device), ranges: data.length };
      yield* lane.write(target, (stamp) => stampEach[lane.form('launch')]({ data, stamp }, options));
    },
  },
  {
    // A blocking lane leaves the promise unawaited.
    name: 'prefetch',
    weight: 20,
    fault: 'copy',
    *run(lane): Steps {
      yield lane.target().view.prefetch(lane.device, lane.wait);
    },
  },
  {
    name: 'evict',
    weight: 4,
    fault: 'alloc',
    *run(lane): Steps {
      yield lane.wholeTarget().view[lane.form('evict')](lane.gpu, lane.wait);
    },
  },
  {
    name: 'evict a range',
    profiles: ['mixed', 'large', 'losses'],
    weight: 6,
    fault: 'alloc',
    // The host may have the only copy, or the vector may be kept there.
    allows: { ERR_UVEC_ARGUMENT: 'refused' },
    *run(lane): Steps {
      yield lane.target().view[lane.form('evictRange')](lane.device, lane.wait);
    },
  },
  {
    name: 'evict the host',
    weight: 2,
    allows: { ERR_UVEC_ARGUMENT: 'refused' },
    *run(lane): Steps {
      const { view } = lane.wholeTarget();
      yield view.prefetch(lane.gpu, lane.wait);
      yield view[lane.form('evict')]('cpu', lane.wait);
    },
  },
  {
    name: 'synchronize',
    weight: 5,
    *run(lane): Steps {
      yield (lane.blocking ? synchronize : synchronizeAsync)(lane.gpu, lane.wait);
    },
  },
];
