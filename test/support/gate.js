// An `each` kernel that runs until a test lets it end, on the CPU or the emulator.
import { kernel, UVec } from 'uvec';

const params = { gate: { write: 'int32' }, y: { write: 'int32' } };

/** Each call sets its element to 1, waits for the gate, and sets it to 2. */
export const newGated = () =>
  kernel({
    name: 'gated',
    params,
    each(i, { gate, y }) {
      y[i] = 1;
      if (i === 0) gate[0] = 1;
      while (gate[1] === 0);
      y[i] = 2;
    },
  });

/** The array is kept past its lease, which no program may do, so that the test and the kernel see each other's stores. */
export function newGate(device) {
  const gate = UVec.zeros('int32', 2, { device });
  let words;
  const cpu = ({ gate }) => {
    words = gate;
  };
  kernel({ name: 'peek', params: { gate: params.gate }, cpu }).launch({ gate }, { device, threads: 1 });
  return {
    gate,
    hasBegun: () => Atomics.load(words, 0) === 1,
    open: () => void Atomics.store(words, 1, 1),
    close: () => void Atomics.store(words, 1, 0),
  };
}
