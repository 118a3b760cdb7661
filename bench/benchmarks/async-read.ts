// What a read of a small stale vector pays for going through the event loop.
import { type Device, UVec } from 'uvec';
import { type Benchmark, SHORT } from '../benchmark.js';
import { PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';
import { hostRead, last, makeStale } from './stale-read.js';

const BLOCKING = 'the blocking read';

function asyncHostRead(device: Device): Trial {
  const vector = UVec.uninitialized('uint32', PAGE, { device });
  return {
    async run(value) {
      const check = makeStale(vector, device, value);
      const started = performance.now();
      const seen = await vector.readAsync(last);
      const time = since(started);
      check(seen);
      return time;
    },
    close: () => vector.dispose(),
  };
}

export const asyncRead: Benchmark = {
  id: 'async-read',
  needs: 'device',
  *rows({ device }) {
    yield {
      title: 'an async read of a stale 4 KiB',
      contenders: [local('uvec', () => asyncHostRead(device)), local(BLOCKING, () => hostRead(device, PAGE))],
      pace: SHORT,
      target: { kind: 'excess', bound: 40, against: [BLOCKING] },
    };
  },
};
