// New storage. Until it is exposed no other thread knows it, so it needs no leases.
import { rehearsal } from '../device/rehearsals.js';
import { Storage, spareAnchors } from '../lease/storage.js';
import { type Busy, isBusy, native } from '../native/calls.js';
import { BUFFER, EXPORTABLE, UNFINISHED } from '../native/generated/layout.js';

export interface StorageSpec {
  readonly device: number;
  readonly byteLength: number;
  readonly capacity: number;
  /** What a paged mirror takes at once. All of the capacity by default. */
  readonly backedBytes?: number;
  /** An arena's anchor. */
  readonly arena?: Uint8Array | undefined;
  /** A small buffer of the library's own, which statistics and limits leave out. */
  readonly uncounted?: boolean;
  /** Its mirrors can be lent to other processes. */
  readonly exportable?: boolean;
  readonly label?: string | undefined;
}

/** The vector's id, its anchor's number, and 1 if its memory is all zero. */
const created = new Float64Array(3);

export function tryAllocate(
  spec: StorageSpec,
  role: number = spec.uncounted ? BUFFER : spec.exportable ? EXPORTABLE : UNFINISHED,
  onZeroed?: () => void,
): Storage | Busy {
  const { device, byteLength, capacity, backedBytes = capacity, arena } = spec;
  const spare = spareAnchors.at(-1);
  const anchor = native.storage.create(
    device,
    byteLength,
    capacity,
    backedBytes,
    arena,
    rehearsal.isRunning ? BUFFER : role,
    created,
    spare?.number,
  );
  if (isBusy(anchor)) return anchor;
  if (spare) spareAnchors.pop();
  if (created[2] === 1) onZeroed?.();
  if (spec.label) native.trace.setLabel(created[0], spec.label);
  return new Storage(created[0], spare?.anchor ?? (anchor as SharedArrayBuffer), created[1] | 0);
}
