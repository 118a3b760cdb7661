// The kernel that multiplies one tile for each block. While it multiplies one step's operands, those of the next steps
// are on their way into the other stages of shared memory.
import { ProductParams } from '../../native/generated/kernels.js';
import { Block } from './block.js';
import { type Description, LINE, sumsLayout, sumTypeOf } from './description.js';
import { SUFFIXES, store } from './elements.js';
import { bounding, storing } from './endings.js';
import { MULTIPLIERS, type Multiplier } from './multipliers.js';
import { OperandTile } from './operand-tile.js';
import { Ptx, type Register } from './ptx.js';

function shareSums({ code, shared }: Block, description: Description, { origin, sums }: Multiplier): void {
  const [{ pitch, size }, { ending }, sumType] = [sumsLayout(description), description, sumTypeOf(description.type)];
  const strides = ending.kind === 'store' && ending.isTransposed ? [size, pitch] : [pitch, size];
  const first = code.word('mad.lo.u32', origin[0], strides[0], code.word('mad.lo.u32', origin[1], strides[1], shared));
  const offsets = sums.map(({ place }) => place[0] * strides[0] + place[1] * strides[1]);
  const isConverted = ending.kind === 'bound' && sumType !== 'float32';
  for (let at = 0; at < sums.length; ) {
    const count = offsets[at + 1] === offsets[at] + size && offsets[at] % (2 * size) === 0 ? 2 : 1;
    const words = sums
      .slice(at, at + count)
      .map(({ register }) => (isConverted ? code.word(`cvt.rn.f32.${SUFFIXES[sumType]}`, register) : register));
    store(code, 'shared', `[${first}+${offsets[at]}]`, words, count * size, size);
    at += count;
  }
}

export function tileKernel(description: Description): { name: string; ptx: string } {
  const [{ family, m, n, type, stages, architecture }, code] = [description, new Ptx(ProductParams)];
  const block = new Block(code, description);
  const { thread, shared, corner, extents, length } = block;
  const tiles = (['a', 'b'] as const).map(
    (name, side) =>
      new OperandTile(code, description, name, thread, block.addressIn(name, type, [corner[side]]), extents[side]),
  );
  const multiplier = MULTIPLIERS[family](code, description, tiles, thread);
  const ending =
    description.ending.kind === 'store'
      ? storing(block, description, description.ending)
      : bounding(block, description, description.ending, tiles[1]);

  const [stageBytes, { depth }, isAsync] = [(m + n) * LINE, tiles[0], architecture >= 80];
  // A lone block of Hopper's leaves one step's multiplication under way, so that its tensor cores are never idle.
  const underWay = family === 'wgmma' && stages > 3 && description.blocksAtOnce === 1 ? 1 : 0;
  const ahead = stages - 1 - underWay;
  const [read, written, unloaded] = [shared, shared, length].map((value) => code.word('mov.b32', value));
  const advance = (stage: Register): void => {
    const isLast = code.test('eq.u32', stage, code.add(shared, (stages - 1) * stageBytes));
    code.emit('selp.b32', stage, shared, code.add(stage, stageBytes), isLast);
  };
  const loadNext = (): void => {
    code.when(code.test('gt.s32', unloaded, 0), () => {
      for (const tile of tiles) tile.loadStep(written, unloaded);
    });
    if (isAsync) code.emit('cp.async.commit_group');
    code.emit('sub.s32', unloaded, unloaded, depth);
    advance(written);
  };

  code.loop(0, ahead, 1, true, loadNext);
  code.loop(0, length, depth, true, (done) => {
    if (isAsync) code.emit('cp.async.wait_group', ahead - 1);
    if (family === 'wgmma') code.emit('fence.proxy.async.shared::cta');
    code.emit('bar.sync', 0);
    if (family !== 'wgmma') loadNext();
    multiplier.step(read, code.word('sub.s32', length, done));
    if (family === 'wgmma') loadNext();
    ending.step?.(read);
    if (family === 'wgmma') code.emit('wgmma.wait_group.sync.aligned', underWay);
    advance(read);
  });
  if (underWay) code.emit('wgmma.wait_group.sync.aligned', 0);
  code.emit('bar.sync', 0);
  shareSums(block, description, multiplier);
  ending.prepare?.();
  code.emit('bar.sync', 0);
  ending.finish();

  const name = `uvec_${description.ending.kind}_${family}_${m}x${n}`;
  const target = `sm_${architecture}${family === 'wgmma' ? 'a' : ''}`;
  return { name, ptx: code.finish(name, target, description.threads, description.blocksAtOnce) };
}
