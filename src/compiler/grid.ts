// The blocks that a launch has on a GPU. A compiled kernel is right with any number of them, and with any private memory.
import { MOST_BLOCKS } from '../types/counting.js';
import { THREADS_IN_BLOCK } from './js/access/group-sizes.js';
import type { Table } from './js/translate/translate.js';
import { WARP } from './limits.js';
import { CALLS_TO_COLLECT, readCount } from './variants.js';

/** What a variant's PTX needs of its launches. */
export interface Layout {
  readonly groupSize: number;
  /** The shared memory that it declares. */
  readonly sharedBytes: number;
  readonly tables: readonly Table[];
}

export interface Limits {
  readonly multiprocessors: number;
  /** The most shared memory that a block can have, which is about all that a multiprocessor has. */
  readonly blockBytes: number;
  /** The most threads that a block of the loaded kernel can have. */
  readonly maxBlockThreads: number;
}

export interface Blocks {
  readonly blocks: number;
  readonly threads: number;
  readonly privateBytes: number;
}

/** Several times what the largest GPU holds at once, so that uneven calls still keep it busy. */
const ENOUGH_BLOCKS = 8192;
/** In a large launch a thread makes several calls, which share the work of starting it. */
const CALLS_PER_THREAD = 4;
/** Each block adds all of its private copies to the vectors, so blocks that have them are few and large. */
const THREADS_WITH_TABLES = 1024;
const THREADS_PER_MULTIPROCESSOR = 2048;
/** Further copies of an element fill no more than this, which leaves room for other blocks and for the cache. */
const BYTES_FOR_COPIES = 48 * 1024;
/** A table that holds only the start of its vector must hold this share of it. */
const LEAST_SHARE = 1 / 4;

/** For a kernel with groups, whose code depends on it. */
export const threadsInBlock = (groupSize: number): number => (groupSize > WARP ? groupSize : THREADS_IN_BLOCK);

/** `wanted` are the threads of a block that the launch has asked for. */
export function blocksOf(layout: Layout, args: DataView, calls: number, limits: Limits, wanted?: number): Blocks {
  const { groupSize, tables } = layout;
  const all = calls * groupSize;
  const roomIn = (bytes: number): number =>
    Math.max(Math.floor((bytes - layout.sharedBytes) / (8 * tables.length)) * 8, 0);
  const room = roomIn(limits.blockBytes);
  let [largest, longest] = [0, 0];
  for (const { place, bytes } of tables) {
    const length = readCount(args, place + 8);
    if (length * bytes * LEAST_SHARE <= room && length * CALLS_TO_COLLECT <= all)
      [largest, longest] = [Math.max(largest, Math.min(length * bytes, room)), Math.max(longest, length)];
  }
  // Smaller blocks spread few calls over more multiprocessors.
  const plain = all < limits.multiprocessors * THREADS_IN_BLOCK ? THREADS_IN_BLOCK / 2 : THREADS_IN_BLOCK;
  const usual = Math.min(largest > 0 ? THREADS_WITH_TABLES : plain, limits.maxBlockThreads);
  const threads = groupSize > 1 ? threadsInBlock(groupSize) : (wanted ?? usual);
  const oneCallEach = Math.ceil(all / threads);
  const blocksAtOnce = Math.min(Math.floor(THREADS_PER_MULTIPROCESSOR / threads), Math.floor(room / largest));
  // A large table leaves room for too few small blocks to keep a multiprocessor busy.
  if (largest === 0 || blocksAtOnce * threads < Math.min(THREADS_WITH_TABLES / 2, usual)) {
    const fewer = groupSize >= WARP ? oneCallEach : Math.ceil(oneCallEach / CALLS_PER_THREAD);
    return {
      blocks: Math.min(Math.max(Math.min(oneCallEach, ENOUGH_BLOCKS), fewer), MOST_BLOCKS),
      threads,
      privateBytes: 0,
    };
  }
  const blocks = Math.min(oneCallEach, limits.multiprocessors * blocksAtOnce, Math.ceil(all / longest));
  // More copies of an element take longer to add up than they save, unless each gets several updates.
  const copies = Math.min(Math.floor(all / (blocks * longest * CALLS_TO_COLLECT)), threads);
  const bytes = Math.max(largest, Math.min(largest * copies, roomIn(BYTES_FOR_COPIES), room));
  return { blocks, threads, privateBytes: tables.length * Math.ceil(bytes / 8) * 8 };
}
