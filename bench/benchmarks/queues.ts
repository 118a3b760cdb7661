// Graphs, streams, and waiting for queued kernels from the event loop.
import assert from 'node:assert/strict';
import { type Device, record, Stream, synchronize, synchronizeAsync, UVec } from 'uvec';
import { BATCHED, type Benchmark, COLD, LONG, type Setting } from '../benchmark.js';
import { addFirst, compute, increment } from '../kernels.js';
import { BARE_DRIVER, CUPY, doing } from '../peers/peer.js';
import { PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';

const ONE_THREAD = { grid: 1, block: 1 };
const KERNELS = 100;
const REPLAYS = 10;

function replaying(device: Device): Trial {
  const [x, sum] = [UVec.full('uint32', PAGE, 1, { device }), UVec.zeros('uint32', PAGE, { device })];
  const graph = record(device, () => {
    for (let i = 0; i < KERNELS; i++) addFirst.launch({ x, sum }, ONE_THREAD);
  });
  return {
    run(value) {
      sum.fill(value, { device });
      synchronize(device);
      const started = performance.now();
      for (let i = 0; i < REPLAYS; i++) graph.run();
      synchronize(device);
      const time = since(started);
      assert.equal(sum.get(0), value + KERNELS * REPLAYS);
      return time / KERNELS / REPLAYS;
    },
    close: () => graph.dispose(),
  };
}

export const graph: Benchmark = {
  id: 'graph',
  needs: 'peers',
  *rows({ device }, peers) {
    const work = { length: PAGE, calls: KERNELS * REPLAYS };
    const launching = doing(peers, { ...work, kind: 'launch' }).filter(({ name }) => name === CUPY);
    yield {
      title: `a graph of ${KERNELS} tiny kernels, for each kernel`,
      contenders: [local('uvec', () => replaying(device)), ...doing(peers, { ...work, kind: 'graph' }), ...launching],
      pace: BATCHED,
      target: { kind: 'time', bound: 1.15, against: [BARE_DRIVER] },
      furtherTargets: { launches: { kind: 'speed', bound: 4, against: [CUPY] } },
    };
  },
};

/** It leaves all but one multiprocessor free. */
function launchLong(elements: UVec<'uint32'>, ms: number): void {
  compute.launch({ elements, pages: 1, nanoseconds: ms * 1e6 }, ONE_THREAD);
}

function besideLongKernel({ device, tiny }: Setting, hasOwnStream: boolean): Trial {
  const [elements, counter] = [0, 1].map(() => UVec.zeros('uint32', 1, { device }));
  const stream = hasOwnStream ? new Stream(device) : undefined;
  let launches = 0;
  return {
    run() {
      launchLong(elements, tiny ? 0 : 400);
      const started = performance.now();
      increment.launch({ counter }, { ...ONE_THREAD, stream });
      const seen = counter.get(0);
      const time = since(started);
      assert.equal(seen, ++launches);
      synchronize(device);
      return time;
    },
    close: () => stream?.dispose(),
  };
}

export const ownStream: Benchmark = {
  id: 'stream',
  needs: 'device',
  *rows(setting) {
    yield {
      title: 'a small kernel and its result on a stream of its own, beside a 400 ms kernel',
      contenders: [
        local('uvec', () => besideLongKernel(setting, true)),
        local('the same stream', () => besideLongKernel(setting, false)),
      ],
      pace: { ...COLD, warmUps: 1, rounds: 3 },
      target: { kind: 'worst', bound: 1000 },
    };
  },
};

/** Gives the time for each kernel, or the cores that the process kept busy meanwhile. */
function awaitingKernels(
  { device, tiny }: Setting,
  wait: (device: Device) => unknown,
  figure: 'time' | 'cores',
): Trial {
  const elements = UVec.zeros('uint32', 1, { device });
  const kernels = tiny ? 2 : 200;
  return {
    async run() {
      const [before, usage, started] = [elements.get(0), process.cpuUsage(), performance.now()];
      for (let i = 0; i < kernels; i++) {
        launchLong(elements, 1);
        await wait(device);
      }
      const [time, { user, system }] = [since(started), process.cpuUsage(usage)];
      assert.equal(elements.get(0), before + kernels);
      return figure === 'time' ? time / kernels : (user + system) / time;
    },
  };
}

export const awaiting: Benchmark = {
  id: 'awaiting',
  needs: 'device',
  *rows(setting) {
    const BLOCKING = 'the blocking wait';
    const pace = { ...LONG, warmUps: 3, skipped: 0, rounds: 5 };
    const contenders = (figure: 'time' | 'cores') => [
      local('uvec', () => awaitingKernels(setting, synchronizeAsync, figure)),
      local(BLOCKING, () => awaitingKernels(setting, synchronize, figure)),
    ];
    const title = 'awaiting 1 ms kernels, one after another';
    yield {
      part: 'time',
      title,
      contenders: contenders('time'),
      pace,
      target: { kind: 'time', bound: 1.1, against: [BLOCKING] },
    };
    yield {
      part: 'cores',
      title: `the cores that are busy while ${title}`,
      contenders: contenders('cores').slice(0, 1),
      pace,
      target: { kind: 'median', bound: 0.25 },
      unit: 'cores',
    };
  },
};
