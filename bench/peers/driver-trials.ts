// The rows' work, in direct calls to the driver.
import assert from 'node:assert/strict';
import { assertMarked, mark } from '../checks.js';
import { ELEMENT_BYTES, PAGE } from '../sizes.js';
import { since, type Trial } from '../trial.js';
import type { BareGpu, HostBuffer } from './bare-gpu.js';
import type { Work } from './peer.js';

const BLOCK = 256;

type Run = Trial['run'];

/** `buffer` is called in the timed part. */
export function download(gpu: BareGpu, { length }: Work, buffer: () => HostBuffer): Run {
  const source = gpu.allocate(length);
  return (value) => {
    gpu.fill(source, length, value);
    const started = performance.now();
    const host = buffer();
    gpu.cu.memcpyDtoHAsync(host.address, source, length * ELEMENT_BYTES, gpu.stream);
    gpu.wait();
    const time = since(started);
    assertMarked(host.elements, value);
    return time;
  };
}

export function upload(gpu: BareGpu, { kind, length }: Work, host: HostBuffer): Run {
  const [target, sum, pages] = [gpu.allocate(length), gpu.allocate(1), length / PAGE];
  const addFirst = kind === 'uploadAndLaunch' ? gpu.kernel('add_first', [target, sum]) : undefined;
  const countMarked = gpu.kernel('count_marked', [target, BigInt(pages), 0n, sum], Math.ceil(pages / BLOCK), BLOCK);
  return (value) => {
    mark(host.elements, value);
    gpu.fill(sum, 1, 0);
    const started = performance.now();
    gpu.cu.memcpyHtoDAsync(target, host.address, length * ELEMENT_BYTES, gpu.stream);
    addFirst?.launch();
    gpu.wait();
    const time = since(started);
    countMarked.args[2] = BigInt(value);
    countMarked.launch();
    assert.equal(gpu.get(sum), pages + (addFirst ? value : 0));
    return time;
  };
}

export function create({ cu, stream }: BareGpu, { length, calls = 1 }: Work): Run {
  return () => {
    const started = performance.now();
    for (let i = 0; i < calls; i++) cu.memFreeAsync(cu.memAllocAsync(length * ELEMENT_BYTES, stream), stream);
    return since(started) / calls;
  };
}

export function launch(gpu: BareGpu, { kind, length, calls = 1 }: Work): Run {
  const [x, sum] = [gpu.allocate(length), gpu.allocate(length)];
  const addFirst = gpu.kernel('add_first', [x, sum]);
  const event = kind === 'launchWithEvent' ? gpu.event() : undefined;
  gpu.fill(x, length, 1);
  return (value) => {
    gpu.fill(sum, length, value);
    const started = performance.now();
    for (let i = 0; i < calls; i++) {
      addFirst.launch();
      if (event !== undefined) gpu.cu.eventRecord(event, gpu.stream);
    }
    gpu.wait();
    const time = since(started);
    assert.equal(gpu.get(sum), value + calls);
    return time / calls;
  };
}

/** Replays a graph of a hundred launches. */
export function graph(gpu: BareGpu, { length, calls = 100 }: Work): Run {
  const [x, sum] = [gpu.allocate(length), gpu.allocate(length)];
  const addFirst = gpu.kernel('add_first', [x, sum]);
  gpu.fill(x, length, 1);
  const executable = gpu.capture(() => {
    for (let i = 0; i < 100; i++) addFirst.launch();
  });
  return (value) => {
    gpu.fill(sum, length, value);
    const started = performance.now();
    for (let i = 0; i < calls / 100; i++) gpu.cu.graphLaunch(executable, gpu.stream);
    gpu.wait();
    const time = since(started);
    assert.equal(gpu.get(sum), value + calls);
    return time / calls;
  };
}

/** Each of two streams has a buffer, and takes every other chunk up, through a kernel and down again. */
export function stream(gpu: BareGpu, { length, calls: count = 1 }: Work): Run {
  const bytes = length * ELEMENT_BYTES;
  const chunks = Array.from({ length: count }, () => gpu.pinned(length));
  const lanes = [gpu, gpu.sibling()].map((lane) => {
    const buffer = lane.allocate(length);
    return {
      lane,
      buffer,
      add: lane.kernel('add_to_all', [buffer, BigInt(length), 1n], Math.ceil(length / BLOCK), BLOCK),
    };
  });
  return (value) => {
    for (const { elements } of chunks) elements[length - 1] = value;
    const started = performance.now();
    for (const [index, { address }] of chunks.entries()) {
      const { lane, buffer, add } = lanes[index % 2];
      gpu.cu.memcpyHtoDAsync(buffer, address, bytes, lane.stream);
      add.launch();
      gpu.cu.memcpyDtoHAsync(address, buffer, bytes, lane.stream);
    }
    for (const { lane } of lanes) lane.wait();
    const time = since(started);
    for (const { elements } of chunks) assert.equal(elements[length - 1], value + 1);
    return time;
  };
}

export function get(gpu: BareGpu, { length, calls = 1 }: Work, host: HostBuffer): Run {
  const source = gpu.allocate(length);
  return (value) => {
    gpu.fill(source, length, value);
    let total = 0;
    const started = performance.now();
    for (let i = 0; i < calls; i++) {
      gpu.cu.memcpyDtoHAsync(host.address, source + BigInt(i * ELEMENT_BYTES), ELEMENT_BYTES, gpu.stream);
      gpu.wait();
      total += host.elements[0];
    }
    const time = since(started);
    assert.equal(total, value * calls);
    return time / calls;
  };
}
