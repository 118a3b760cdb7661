// One call of each kind that reaches the driver.
import { Arena, accessOn, copyRanges, memoryStats, record, Stream, synchronize, trim, UVec } from 'uvec';
import { gather, map, matmul, max, nearest, nonzero, sort, unique } from 'uvec/ops';
import { addOn } from './kernels.js';

const LARGE = 2 << 20;

/** Calls `after(name)` after each, and resolves to the names of those whose result was wrong. */
export async function everyOperation(device, after = () => {}) {
  let v;
  const holds = (value) => v.get(LARGE - 1) === value;
  const bytes = () => v.view(0, 4).reinterpret('uint8');
  const operations = {
    create() {
      v = UVec.full('int32', LARGE, 1, { device });
    },
    get: () => holds(1),
    launch: () => addOn(device, v, 1),
    read: () => v.read((xs) => xs[0] === 2),
    write: () => v.write((xs) => void xs.fill(3)),
    prefetch: () => v.prefetch(device),
    fill: () => v.fill(4, { device }),
    readAsync: () => v.readAsync((xs) => xs[0] === 4),
    copyFrom: () => v.copyFrom(new Int32Array(LARGE).fill(5), { device }),
    toTypedArray: () => v.toTypedArray()[0] === 5,
    toTypedArrayAsync: async () => (await v.toTypedArrayAsync())[0] === 5,
    equals: () => v.equals(v.clone()),
    contiguous: () => v.tensor([8, 8]).permute(1, 0).contiguous().get(1, 2) === 5,
    copyRanges: () => copyRanges({ source: v, target: v, sourceBegins: [0], targetBegins: [9], lengths: [2] }),
    sort: () => sort(v.view(0, 5000), { device }).get(0) === 5,
    max: () => max(v, { device }).get(0) === 5,
    nonzero: () => nonzero(v.view(0, 9), { device }).length === 9,
    gather: () => gather(v, v.view(0, 9), { device }).get(8) === 5,
    map: () => map({ v }, ({ v }) => v + 1, { device }).get(8) === 6,
    matmul: () => matmul(bytes(), bytes(), { device }).get(0) === 100,
    nearest: () => nearest(bytes().view(0, 4), bytes(), 2, { device }).indices.get(1) === 1,
    unique: () => unique(v, { device }).counts.get(0) === LARGE,
    append: () => v.append([6]) === LARGE,
    stream: () => v.fill(5, { stream: new Stream(device) }),
    graph() {
      const graph = record(device, () => v.fill(5));
      graph.run();
      graph.dispose();
    },
    accessOn: () => accessOn(device, { v: { write: v } }, () => {}),
    lease: () => v.lease('read', { device }).release(),
    validOn: () => v.validOn().includes(device),
    synchronize: () => synchronize(device),
    evict: () => v.evict(device),
    afterEviction: () => holds(5),
    dispose: () => UVec.zeros('int32', 9, { device }).dispose(),
    arena: () => new Arena({ device, bytes: 4096 }).dispose(),
    memoryStats: () => memoryStats(device).reservedBytes >= 0,
    disposePinned: () => v.dispose(),
    trim: () => void ['cpu', device].map(trim),
  };
  const wrong = [];
  for (const [name, operation] of Object.entries(operations)) {
    if ((await operation()) === false) wrong.push(name);
    after(name);
  }
  return wrong;
}
