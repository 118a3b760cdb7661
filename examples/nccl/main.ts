// Two ranks add up their vectors with an NCCL all-reduce. NCCL does the same between machines: uvec only lends it memory
// and a stream. Here rank 0 starts rank 1, and both use one GPU. NCCL_LIBRARY names libnccl.so.2 if the system cannot find it.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { accessOn, defaultDevice, synchronize, UVec } from 'uvec';
import { loadNccl, NCCL_FLOAT32, NCCL_SUM, type Nccl } from './nccl.js';

const [RANKS, LENGTH] = [2, 1 << 20];

const [rank, givenId] = process.argv[2] ? [1, JSON.parse(process.argv[2])] : [0, undefined];
const device = defaultDevice();

// NCCL takes two ranks on one GPU only if they seem to be on different machines, and then uses sockets between them.
Object.assign(process.env, { NCCL_HOSTID: `rank-${rank}`, NCCL_SOCKET_IFNAME: 'lo', NCCL_IB_DISABLE: '1' });

/** Exits with the reason if there is no GPU or no NCCL. */
function setUp(): Nccl {
  try {
    if (!device.startsWith('cuda')) throw new Error(`the device is ${device}`);
    return loadNccl(process.env.NCCL_LIBRARY ?? 'libnccl.so.2');
  } catch (error) {
    console.error(`This example needs a real GPU and NCCL, but ${(error as Error).message}.`);
    process.exit(2);
  }
}

const nccl = setUp();
const id: number[] = givenId ?? nccl.uniqueId();
const other = rank === 0 ? once(fork(fileURLToPath(import.meta.url), [JSON.stringify(id)]), 'exit') : [0];

// A communicator belongs to the context that is current, which inside accessOn is the device's.
const communicator = accessOn(device, {}, () => nccl.join(RANKS, id, rank));
const gradient = UVec.from(Float32Array.from({ length: LENGTH }, (_, i) => (rank + 1) * i));

// This uploads the vector, queues the all-reduce behind that, and returns. Reading the vector waits for it.
accessOn(device, { gradient: { write: gradient } }, ({ gradient: { ptr, length } }, { stream }) =>
  nccl.allReduce(ptr.address, ptr.address, length, NCCL_FLOAT32, NCCL_SUM, communicator, stream),
);
const right = gradient.read((sums) => sums.reduce((count, sum, i) => count + Number(sum === 3 * i), 0));
console.log(`Rank ${rank}: ${right} of ${LENGTH} sums are right`);

synchronize(device);
accessOn(device, {}, () => nccl.destroy(communicator));
const [otherStatus] = await other;
process.exitCode = right === LENGTH && otherStatus === 0 ? 0 : 1;
