// A stream on a GPU, through koffi alone, with the memory and kernels that were taken for it.

import { ptx } from '../kernels.js';
import { ELEMENT_BYTES } from '../sizes.js';
import { koffi } from './koffi.js';
import { type Driver, loadDriver } from './libcuda.js';

const CU_STREAM_NON_BLOCKING = 1;
const CU_STREAM_CAPTURE_MODE_RELAXED = 2;
const CU_EVENT_DISABLE_TIMING = 2;

/** `address` is what to give the driver for it. */
export interface HostBuffer {
  elements: Uint32Array;
  address: bigint;
}

export interface BareKernel {
  /** One slot for each argument. A smaller one lies in the low bytes of its slot. */
  args: BigUint64Array;
  launch(): void;
}

interface Context {
  cu: Driver;
  handle: bigint;
  module: bigint;
}

// Kept for the life of the thread.
const contexts = new Map<number, Context>();

function contextOf(ordinal: number): Context {
  const known = contexts.get(ordinal);
  if (known) return known;
  const cu = loadDriver();
  cu.init(0);
  const handle = cu.primaryCtxRetain(cu.deviceGet(ordinal));
  cu.ctxSetCurrent(handle);
  const context = { cu, handle, module: cu.moduleLoadData(ptx) };
  contexts.set(ordinal, context);
  return context;
}

export class BareGpu {
  readonly cu: Driver;
  readonly stream: bigint;
  readonly #device: string;
  readonly #context: Context;
  readonly #cleanUps: (() => void)[] = [];
  readonly #word: HostBuffer;

  constructor(device: string) {
    this.#device = device;
    this.#context = contextOf(Number(device.split(':')[1]));
    this.cu = this.#context.cu;
    this.bind();
    this.stream = this.cu.streamCreate(CU_STREAM_NON_BLOCKING);
    this.#word = this.pinned(1);
  }

  /** Call it at the start of each turn: others on this thread may have changed the context. */
  bind(): void {
    this.cu.ctxSetCurrent(this.#context.handle);
  }

  /** Another stream, which is closed with this one. */
  sibling(): BareGpu {
    const other = new BareGpu(this.#device);
    this.#cleanUps.push(() => other.close());
    return other;
  }

  wait(): void {
    this.cu.streamSynchronize(this.stream);
  }

  allocate(length: number): bigint {
    const address = this.cu.memAlloc(length * ELEMENT_BYTES);
    this.#cleanUps.push(() => this.cu.memFree(address));
    return address;
  }

  pinned(length: number): HostBuffer {
    const address = this.cu.memHostAlloc(length * ELEMENT_BYTES, 0);
    this.#cleanUps.push(() => this.cu.memFreeHost(address));
    return { elements: new Uint32Array(koffi.view(address, length * ELEMENT_BYTES)), address };
  }

  /** Its pages have never been touched. The address is good while the result is referenced. */
  plain(length: number): HostBuffer {
    const elements = new Uint32Array(new SharedArrayBuffer(length * ELEMENT_BYTES));
    return { elements, address: koffi.address(elements) };
  }

  event(): bigint {
    const event = this.cu.eventCreate(CU_EVENT_DISABLE_TIMING);
    this.#cleanUps.push(() => this.cu.eventDestroy(event));
    return event;
  }

  /** Waits. */
  fill(address: bigint, length: number, value: number): void {
    this.cu.memsetD32Async(address, value, length, this.stream);
    this.wait();
  }

  get(address: bigint): number {
    this.cu.memcpyDtoHAsync(this.#word.address, address, ELEMENT_BYTES, this.stream);
    this.wait();
    return this.#word.elements[0];
  }

  /** A kernel of kernels.cu. */
  kernel(name: string, values: bigint[], grid = 1, block = 1): BareKernel {
    const { cu, stream } = this;
    const code = cu.moduleGetFunction(this.#context.module, name);
    // The driver takes a table of the arguments' addresses. The arguments follow it here.
    const count = values.length;
    const table: bigint = koffi.alloc('uint64_t', 2 * count);
    this.#cleanUps.push(() => koffi.free(table));
    const slots = new BigUint64Array(koffi.view(table, 16 * count));
    slots.set([...values.map((_, i) => table + BigInt(8 * (count + i))), ...values]);
    return {
      args: slots.subarray(count),
      launch: () => cu.launchKernel(code, grid, 1, 1, block, 1, 1, 0, stream, table, null),
    };
  }

  /** An executable graph of what `queue` puts on the stream. */
  capture(queue: () => void): bigint {
    const graph: unknown[] = [null];
    this.cu.streamBeginCapture(this.stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    queue();
    this.cu.streamEndCapture(this.stream, graph);
    const executable = this.cu.graphInstantiate(graph[0], 0);
    this.cu.graphDestroy(graph[0]);
    this.#cleanUps.push(() => this.cu.graphExecDestroy(executable));
    return executable;
  }

  close(): void {
    this.bind();
    this.wait();
    for (const cleanUp of this.#cleanUps) cleanUp();
    this.cu.streamDestroy(this.stream);
  }
}
