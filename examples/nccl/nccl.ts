// The few NCCL functions that the example needs, called through koffi. Each throws if NCCL refuses.
import koffi from 'koffi';

export const NCCL_FLOAT32 = 7;
export const NCCL_SUM = 0;

type Call = (...args: unknown[]) => void;

export interface Nccl {
  /** What the ranks need in order to find each other. The process that made it must live until they have. */
  uniqueId(): number[];
  join(ranks: number, id: number[], rank: number): bigint;
  readonly allReduce: Call;
  readonly destroy: Call;
}

export function loadNccl(file: string): Nccl {
  // Koffi calls C on a stack of its own, far smaller than the main thread's that NCCL is used to.
  koffi.config({ sync_stack_size: 8 << 20 });
  const library = koffi.load(file);
  koffi.struct('ncclUniqueId', { bytes: koffi.array('uint8_t', 128) });
  const errorText = library.func('const char *ncclGetErrorString(int result)');

  function declare(name: string, params: string): Call {
    const call = library.func(`int ${name}(${params})`);
    return (...args) => {
      const result: number = call(...args);
      if (result !== 0) throw new Error(`${name} failed: ${errorText(result)}`);
    };
  }

  const getUniqueId = declare('ncclGetUniqueId', '_Out_ void *id');
  const initRank = declare('ncclCommInitRank', '_Out_ void **communicator, int ranks, ncclUniqueId id, int rank');
  return {
    uniqueId() {
      const id = new Uint8Array(128);
      getUniqueId(id);
      return [...id];
    },
    join(ranks, id, rank) {
      const communicator = [0n];
      initRank(communicator, ranks, { bytes: Uint8Array.from(id) }, rank);
      return communicator[0];
    },
    allReduce: declare(
      'ncclAllReduce',
      'const void *from, void *to, size_t count, int type, int operation, void *communicator, void *stream',
    ),
    destroy: declare('ncclCommDestroy', 'void *communicator'),
  };
}
