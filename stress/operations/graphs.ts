// Graphs and streams on a shared vector.
import { record, Stream } from 'uvec';
import { exchange } from '../kernels.js';
import type { Operation, Steps } from '../lane.js';

export const GRAPHS: Operation[] = [
  {
    // No other thread may see what the first call writes.
    name: 'graph of built-ins',
    weight: 10,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const source = lane.scratch(target);
      yield* lane.write(target, (stamp) => {
        const graph = record(lane.device, () => {
          target.view.fill(~stamp >>> 0);
          source.fill(stamp);
          target.view.copyFrom(source);
        });
        return graph[lane.form('run')](lane.wait);
      });
    },
  },
  {
    name: 'graph with a launch',
    weight: 10,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const { view: data } = target;
      const seen = lane.scratch(target);
      yield* lane.write(target, (stamp) => {
        const launch = (): void =>
          exchange.launch({ data, seen, length: data.length, stamp }, { threads: data.length });
        return record(lane.device, launch)[lane.form('run')](lane.wait);
      });
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'lost-write');
    },
  },
  {
    name: 'fill on a stream',
    weight: 15,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const stream = new Stream(lane.gpu, { priority: lane.random.oneIn(2) ? 'high' : 'normal' });
      try {
        yield* lane.write(target, (stamp) => target.view[lane.form('fill')](stamp, { ...lane.wait, stream }));
      } finally {
        stream.dispose();
      }
    },
  },
];
