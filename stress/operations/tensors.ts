// Strided copies into and out of a shared vector.
import { copyTensor, copyTensorAsync } from 'uvec';
import type { Operation, Steps } from '../lane.js';

/** A matrix of exactly `length` elements. */
function matrixOf(length: number): [rows: number, columns: number] {
  const rows = [8, 5, 3, 2].find((divisor) => length % divisor === 0) ?? 1;
  return [rows, length / rows];
}

export const TENSORS: Operation[] = [
  {
    name: 'copyTensor in',
    weight: 15,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const source = lane.scratch(target);
      const [rows, columns] = matrixOf(source.length);
      const copy = lane.blocking ? copyTensor : copyTensorAsync;
      yield* lane.write(target, (stamp) => {
        source.fill(stamp, { device: lane.random.oneIn(2) ? 'cpu' : lane.gpu });
        const transposed = source.tensor([columns, rows]).permute(1, 0);
        return copy(transposed, target.view.tensor([rows, columns]), lane.on(lane.device));
      });
    },
  },
  {
    name: 'copyTensor out',
    weight: 15,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.target();
      const seen = lane.scratch(target);
      const shape = matrixOf(seen.length);
      const copy = lane.blocking ? copyTensor : copyTensorAsync;
      yield copy(target.view.tensor(shape), seen.tensor(shape), lane.on(lane.device));
      yield* lane.checkScratch(target, seen, lane.checker.ledger.now(), 'stale-read');
    },
  },
];
