// What the threads share besides the ledger's vectors: a log, vectors that change size, an arena, and lent memory.
import {
  Arena,
  type ArenaHandle,
  type Device,
  DevicePtr,
  DeviceSpan,
  type Handle,
  type Lease,
  synchronize,
  UVec,
} from 'uvec';
import type { Journal } from './journal.js';
import { type Log, LogAuditor, Receipts, type Row } from './log.js';
import type { Plan, Vector } from './plan.js';

export interface FixtureHandles {
  log: Handle<typeof Row>;
  receipts: SharedArrayBuffer;
  elastic: Handle<'uint32'>[];
  arena: ArenaHandle;
  loan: { device: Device; address: bigint };
}

export interface Fixtures {
  readonly log: Log;
  readonly receipts: Receipts;
  /** Each holds a run of consecutive numbers, perhaps empty, and then zeros. */
  readonly elastic: readonly Vector[];
  readonly arena: Arena;
  /** Holds 0, 1, 2 and so on. Read-only, since a dead thread's queued write could land in the next borrower's use. */
  readonly loan: { readonly device: Device; readonly span: DeviceSpan<'uint32'> };
}

const ELASTIC_VECTORS = 3;
const LOAN_LENGTH = 64;
/** Several times what a thread's lanes take at once. */
const ARENA_BYTES_PER_THREAD = 8192;

export function counting(first: number, length: number): Uint32Array {
  return Uint32Array.from({ length }, (_, index) => first + index);
}

/** The main thread's side. */
export class FixtureOwner {
  readonly auditor: LogAuditor;
  readonly arena: Arena;
  readonly #elastic: Vector[];
  readonly #lender: Vector;
  readonly #loan: Lease<'uint32', 'read'>;

  constructor(plan: Plan, journal: Journal) {
    const [device] = plan.devices;
    this.auditor = new LogAuditor(plan, journal);
    this.arena = new Arena({ device, bytes: plan.threads * ARENA_BYTES_PER_THREAD, blockBytes: 64 });
    this.#elastic = Array.from({ length: ELASTIC_VECTORS }, () => UVec.from(counting(1, 16), { device }));
    this.#lender = UVec.from(counting(0, LOAN_LENGTH), { device });
    this.#loan = this.#lender.lease('read', { device });
    synchronize(device);
  }

  share(): FixtureHandles {
    return {
      log: this.auditor.log.share(),
      receipts: this.auditor.receipts.buffer,
      elastic: this.#elastic.map((vector) => vector.share()),
      arena: this.arena.share(),
      loan: { device: this.arena.device, address: this.#loan.ptr.address },
    };
  }

  /** A block that is left in the arena keeps all of it, and so shows as a leak. */
  dispose(): void {
    this.#loan.release();
    for (const each of [this.auditor.log, ...this.#elastic, this.#lender, this.arena]) each.dispose();
  }
}

export function attachFixtures({ log, receipts, elastic, arena, loan }: FixtureHandles): Fixtures {
  const span = DeviceSpan.from(DevicePtr.from(loan.address, 'uint32'), LOAN_LENGTH, { writable: false });
  return {
    log: UVec.attach(log),
    receipts: new Receipts(receipts),
    elastic: elastic.map((handle) => UVec.attach(handle)),
    arena: Arena.attach(arena),
    loan: { device: loan.device, span },
  };
}
