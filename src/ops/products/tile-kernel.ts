// The kernel that multiplies one tile for each block.
import { ProductParams } from '../../native/generated/kernels.js';
import { Block } from './block.js';
import { type Description, isListed, sumsLayout, sumTypeOf } from './description.js';
import { SUFFIXES, store } from './elements.js';
import { bounding, storing } from './endings.js';
import { MULTIPLIERS, type Multiplier } from './multipliers.js';
import { OperandTile } from './operand-tile.js';
import { inStep, withLoaders } from './pipelines.js';
import { Ptx } from './ptx.js';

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

function multiplyTile(block: Block, description: Description): void {
  const [{ family, type, threads, loaders }, { code, thread, corner, extents }] = [description, block];
  const loader = loaders > 0 ? code.add(thread, -threads) : thread;
  const tiles = (['a', 'b'] as const).map((name, side) => {
    const list =
      name === 'b' && isListed(description) ? code.long('mad.lo.u64', corner[1], 4, code.argument('list')) : undefined;
    const first = block.addressIn(name, type, [list ? 0 : corner[side]]);
    return new OperandTile(code, description, name, loader, first, extents[side], list);
  });
  const multiplier = MULTIPLIERS[family](code, description, tiles, thread);
  const ending =
    description.ending.kind === 'store'
      ? storing(block, description, description.ending)
      : bounding(block, description, description.ending, tiles[1]);

  (loaders > 0 ? withLoaders : inStep)(block, description, tiles, (stage, left) => {
    multiplier.step(stage, left);
    ending.step?.(stage);
  });
  block.sync();
  shareSums(block, description, multiplier);
  ending.prepare?.();
  block.sync();
  ending.finish();
}

export function tileKernel(description: Description): { name: string; ptx: string } {
  const [{ family, m, n, threads, loaders, architecture }, code] = [description, new Ptx(ProductParams)];
  Block.forEach(code, description, (block) => multiplyTile(block, description));
  const name = `uvec_${description.ending.kind}_${family}_${m}x${n}`;
  const target = `sm_${architecture}${family === 'wgmma' ? 'a' : ''}`;
  return { name, ptx: code.finish(name, target, threads + loaders, description.blocksAtOnce) };
}
