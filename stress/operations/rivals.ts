// Async calls whose rival is their own thread, which no lease or announcement can hold back.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Device, setMemoryLimit, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { gatherOver } from '../kernels.js';
import type { Lane, Operation, Steps } from '../lane.js';
import { runPair } from '../pairs.js';
import { LENGTH, squeezedDevice } from '../plan.js';
import { owning } from '../private.js';
import { PROFILES } from '../profiles.js';

const EMULATED = ['emu:0', 'emu:1', 'emu:2', 'emu:3'] as const;

/** Other threads' calls would break a livelock up by chance, so the first worker has an emulated GPU to itself. */
function tightDevice({ plan, thread }: Lane, roomBytes: number): Device {
  const spare = EMULATED.find((device) => !plan.devices.includes(device));
  if (thread > 0 || !spare) return squeezedDevice(plan);
  configure(spare, { copyDelayMs: 5 });
  setMemoryLimit(spare, roomBytes, { spill: true });
  return spare;
}

export const RIVALS: Operation[] = [
  {
    name: 'two calls at once',
    weight: 60,
    fault: 'launch',
    asyncOnly: true,
    *run(lane): Steps {
      const expected: string | undefined = yield runPair((bound) => lane.random.below(bound), ['cpu', lane.gpu]);
      lane.expect(expected === undefined, expected ?? '');
    },
  },
  {
    name: 'read while this thread fills',
    profiles: ['large', 'writers'],
    weight: 5,
    asyncOnly: true,
    *run(lane): Steps {
      const device = lane.gpu;
      const vector = yield UVec.fromAsync(new Uint32Array(2 ** 18), { device });
      yield* owning(vector as UVec<'uint32'>, function* (whole): Steps {
        const front = whole.view(0, 16); // short, so that the fills do not queue up faster than the device runs them
        let [last, settled] = [1, false];
        yield front.fillAsync(last, { device });
        const read = whole.readAsync((elements) => [elements[0], elements[15]]);
        const settle = (): void => {
          settled = true;
        };
        read.then(settle, settle);
        while (!settled) {
          front.fill(++last, { device });
          yield nextTurn();
        }
        const [first, other]: number[] = yield read;
        lane.expect(first === other && first >= 1 && first <= last, `one of the fills up to ${last}, not ${first}`);
      });
    },
  },
  {
    name: 'launches that each fill the limit',
    profiles: ['large'],
    weight: 20,
    asyncOnly: true,
    *run(lane): Steps {
      const length = LENGTH * PROFILES[lane.plan.profile].blockLength;
      const options = { device: tightDevice(lane, 2.5 * length * Uint32Array.BYTES_PER_ELEMENT), threads: length };
      const pairs = [1, 2].map((value) => ({
        data: UVec.full('uint32', length, value),
        seen: UVec.full('uint32', length, 9),
      }));
      try {
        const launches = pairs.map((pair) => gatherOver.launchAsync({ ...pair, length }, options));
        yield Promise.allSettled(launches);
        yield Promise.all(launches);
        for (const [index, { seen }] of pairs.entries()) {
          const value: number = yield seen.getAsync(length - 1);
          lane.expect(value === index + 1, `${index + 1} from a launch, not ${value}`);
        }
      } finally {
        for (const vector of pairs.flatMap(Object.values)) vector.dispose();
      }
    },
  },
];
