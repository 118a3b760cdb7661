// The main loop of a tile kernel. While it multiplies one step's operands, those of the next steps are on their way into
// the other stages of shared memory.
import type { Block } from './block.js';
import { barriersOffset, type Description, LINE } from './description.js';
import type { OperandTile } from './operand-tile.js';
import { type Register, range } from './ptx.js';

/** `stage` is the address of a step's tiles, and `left` is what is left of k. */
type Use = (stage: Register, left: Register) => void;

/** Goes round the stages. */
class Cursor {
  readonly index: Register;
  /** It changes with every round. */
  readonly parity: Register;
  readonly #block: Block;
  readonly #description: Description;

  constructor(block: Block, description: Description) {
    this.#block = block;
    this.#description = description;
    [this.index, this.parity] = [0, 0].map((zero) => block.code.word('mov.b32', zero));
  }

  get stage(): Register {
    const [{ code, shared }, { m, n }] = [this.#block, this.#description];
    return code.word('mad.lo.u32', this.index, (m + n) * LINE, shared);
  }

  /** The address of the stage's two barriers, which tell that it is full and that it is free. */
  get barriers(): Register {
    const { code, shared } = this.#block;
    return code.word('mad.lo.u32', this.index, 16, code.add(shared, barriersOffset(this.#description)));
  }

  advance(): void {
    const { code } = this.#block;
    const isLast = code.test('eq.u32', this.index, this.#description.stages - 1);
    code.emit('selp.b32', this.index, 0, code.add(this.index, 1), isLast);
    code.emit(`@${isLast} xor.b32`, this.parity, this.parity, 1);
  }
}

/** All threads load and multiply, and meet once in each step. */
export function inStep(block: Block, description: Description, tiles: readonly OperandTile[], use: Use): void {
  const [{ code, length }, { family, stages, architecture }, { depth }] = [block, description, tiles[0]];
  const [read, written, unloaded] = [
    new Cursor(block, description),
    new Cursor(block, description),
    code.word('mov.b32', length),
  ];
  const loadNext = (): void => {
    code.when(code.test('gt.s32', unloaded, 0), () => {
      for (const tile of tiles) tile.loadStep(written.stage, unloaded);
    });
    if (architecture >= 80) code.emit('cp.async.commit_group');
    code.emit('sub.s32', unloaded, unloaded, depth);
    written.advance();
  };
  code.loop(0, stages - 1, 1, true, loadNext);
  code.loop(0, length, depth, true, (done) => {
    if (architecture >= 80) code.emit('cp.async.wait_group', stages - 2);
    if (family === 'wgmma') code.emit('fence.proxy.async.shared::cta');
    code.emit('bar.sync', 0);
    loadNext();
    use(read.stage, code.word('sub.s32', length, done));
    if (family === 'wgmma') code.emit('wgmma.wait_group.sync.aligned', 0);
    read.advance();
  });
}

/** For Hopper. The block's last threads only load, and end here. The others never wait for each other. */
export function withLoaders(block: Block, description: Description, tiles: readonly OperandTile[], use: Use): void {
  const [{ code, thread, length, shared }, { family, stages, threads, loaders }, { depth }] = [
    block,
    description,
    tiles[0],
  ];
  code.when(code.test('eq.u32', thread, 0), () => {
    for (const at of range(2 * stages))
      code.emit(
        'mbarrier.init.shared.b64',
        `[${shared}+${barriersOffset(description) + 8 * at}]`,
        at % 2 ? threads / 32 : loaders,
      );
  });
  code.emit('bar.sync', 0);
  const awaitBarrier = (address: string, parity: Register): void =>
    code.until(() => code.make('p', 'mbarrier.try_wait.parity.shared.b64', address, parity));

  code.when(code.test('ge.u32', code.uniform(thread), threads), () => {
    const cursor = new Cursor(block, description);
    code.loop(0, length, depth, true, (done) => {
      const { barriers, stage } = cursor;
      awaitBarrier(`[${barriers}+8]`, code.word('xor.b32', cursor.parity, 1));
      for (const tile of tiles) tile.loadStep(stage, code.word('sub.s32', length, done));
      code.emit('cp.async.mbarrier.arrive.noinc.shared.b64', `[${barriers}]`);
      cursor.advance();
    });
    code.emit('cp.async.wait_all');
    code.emit('exit');
  });

  const [cursor, previous] = [new Cursor(block, description), code.word('mov.b32', 0)];
  const isFirstLane = code.test('eq.u32', code.digit(thread, 1, 32), 0);
  // One step's multiplication stays under way, so that the tensor cores are never idle. Its stage is freed a step later.
  const lags = family === 'wgmma' && description.blocksAtOnce === 1;
  code.loop(0, length, depth, true, (done) => {
    const { barriers, stage } = cursor;
    awaitBarrier(`[${barriers}]`, cursor.parity);
    if (family === 'wgmma') code.emit('fence.proxy.async.shared::cta');
    use(stage, code.word('sub.s32', length, done));
    if (family === 'wgmma') code.emit('wgmma.wait_group.sync.aligned', Number(lags));
    code.emit('bar.warp.sync', -1);
    const frees = lags ? code.test('gt.and.s32', done, 0, isFirstLane) : isFirstLane;
    code.emit(`@${frees} mbarrier.arrive.shared.b64`, '_', `[${lags ? previous : barriers}+8]`);
    code.emit('mov.b32', previous, barriers);
    cursor.advance();
  });
  if (lags) code.emit('wgmma.wait_group.sync.aligned', 0);
}
