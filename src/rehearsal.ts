// What the main entry rehearses while a GPU starts. See device/rehearsals.ts.
import { rehearsals } from './device/rehearsals.js';
import { kernel } from './kernel/kernel.js';
import { copyTensor } from './tensor/tensor.js';
import { UVec } from './vector/uvec.js';

rehearsals.push(function* () {
  const [x, y] = [UVec.zeros('float32', 4), UVec.zeros('float32', 4)];
  try {
    const [from, to] = [x.tensor([2, 2]).transpose(), y.tensor([2, 2])];
    const nothing = kernel({ name: 'nothing', params: { x: { read: 'float32' }, y: { write: 'float32' } }, cpu() {} });
    for (;;) {
      copyTensor(from, to);
      nothing.launch({ x, y }, { device: 'cpu', threads: 4 });
      yield;
    }
  } finally {
    x.dispose();
    y.dispose();
  }
});
