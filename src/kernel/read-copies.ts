// On a GPU: the copies that an `each` kernel reads in the place of parameters that partly overlap a written one.
import { type Claim, type Operand, READ } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native, type Status } from '../native/calls.js';
import { tryAllocate } from '../residency/new-storage.js';
import { FittedScratch } from '../run/allocate.js';
import { addBuiltin } from '../run/builtin.js';
import { planFlatCopy } from '../run/copy-plan.js';
import type { RecordedCall } from '../run/recording.js';
import { needsCopy } from './each-operands.js';

/** False if the claims cannot overlap partly, whatever lengths their vectors get. */
export function mayNeedCopies(claims: readonly Claim[]): boolean {
  const mayOverlapPartly = (read: Claim, written: Claim): boolean =>
    read.followsLength || written.followsLength
      ? read.followsLength !== written.followsLength && read.storage.id === written.storage.id
      : needsCopy(read, [written]);
  return claims.some(
    (read) => read.mode === READ && claims.some((it) => it.mode !== READ && mayOverlapPartly(read, it)),
  );
}

/** For one launch. */
export class ReadCopies {
  readonly #claims: readonly Claim[];
  readonly #device: number;
  readonly #copies: Storage[] = [];

  constructor(claims: readonly Claim[], device: number) {
    this.#claims = claims;
    this.#device = device;
  }

  /** A step under the leases. It queues the copies, and then calls `launch` with them among the operands. */
  launch(given: readonly Operand[], launch: (operands: readonly Operand[]) => Status): Status {
    const device = this.#device;
    const operands = [...given];
    this.dispose();
    for (const [at, claim] of this.#claims.entries()) {
      if (!needsCopy(claim, this.#claims)) continue;
      const { storage, begin, bytes } = claim;
      const copy = tryAllocate({ device, byteLength: bytes, capacity: bytes });
      if (isBusy(copy)) return copy;
      this.#copies.push(copy);
      const status = native.operations.copy(copy.id, 0, device, storage.id, begin, device, bytes, true);
      if (status !== DONE) return status;
      operands[at] = { storage: copy, begin: 0, end: bytes, mode: READ };
    }
    return launch(operands);
  }

  dispose(): void {
    for (const copy of this.#copies.splice(0)) copy.dispose();
  }
}

const ALIGNMENT = 256;

/** The same for a recorded launch, whose copies lie in the graph's temporary vector. `add` adds the launch itself. */
export function withRecordedCopies(
  call: RecordedCall,
  device: number,
  add: (graph: number, operands: readonly Operand[]) => Status,
): RecordedCall {
  const { claims } = call;
  const scratch = new FittedScratch(0);
  let operands: readonly Operand[] = claims;
  return {
    ...call,
    claims: [...claims, scratch.claim],
    fitted: [scratch],
    fit(lengths) {
      let end = 0;
      operands = claims.map((claim) => {
        if (!needsCopy(claim, claims)) return claim;
        const begin = Math.ceil(end / ALIGNMENT) * ALIGNMENT;
        end = begin + claim.bytes;
        return { storage: scratch.storage, begin, end, mode: READ };
      });
      scratch.fit(lengths, end);
    },
    operands: () => [...(call.operands?.() ?? claims), scratch.claim],
    addTo(graph) {
      for (const [at, claim] of claims.entries()) {
        const copy = operands[at];
        const status =
          copy === claim ? DONE : addBuiltin(graph, [copy, claim], planFlatCopy(copy, claim, device), device);
        if (status !== DONE) return status;
      }
      return add(graph, operands);
    },
    dispose: () => scratch.storage.dispose(),
  };
}
