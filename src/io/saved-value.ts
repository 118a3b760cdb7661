// A vector or a tensor that is being saved, and its elements in row-major order: from a snapshot, or under a lease.
import { HOST } from '../device/devices.js';
import { show } from '../errors/checks.js';
import { fail, inContext, isError } from '../errors/error.js';
import { Claim, OVERWRITE, READ } from '../lease/claim.js';
import { EPOCH, words } from '../lease/control-block.js';
import type { Storage } from '../lease/storage.js';
import { DONE, isBusy, native } from '../native/calls.js';
import { Duplicate } from '../residency/duplicate.js';
import { type ByteRange, contentsOf, lowestDevice, validMask } from '../residency/extents.js';
import { type StorageSpec, tryAllocate } from '../residency/new-storage.js';
import type { Outcome } from '../residency/refresh.js';
import { awaitQueuedWrites, SLICE_BYTES } from '../run/arrays.js';
import { runWithoutLease } from '../run/operation.js';
import { queuePlan } from '../run/submit.js';
import { Geometry } from '../tensor/geometry.js';
import { claimSpan, stridedPlan } from '../tensor/strided.js';
import { asStrided } from '../tensor/tensor.js';
import type { Layout } from '../types/layout.js';
import { checkSize } from '../vector/create.js';
import { labelOf } from '../vector/label.js';
import { asRegion, type Region } from '../vector/region.js';
import { runAsync, Wait } from '../wait/steps.js';
import { type FileCall, quoteName } from './file-call.js';
import { JOINED_BYTES } from './parts.js';

/** The host if that holds all of the range, since a GPU can be lost. Else a GPU that does, or the host if none does. */
const holderOf = (range: ByteRange): number => lowestDevice(validMask(range) || 1 << HOST);

/** A row-major copy of a tensor that is not contiguous, in a step that may be called several times. */
class StridedCopy {
  storage: Storage | undefined;
  #copiedIn: number | undefined;

  step(span: Claim, geometry: Geometry, elementBytes: number, spec: StorageSpec): Outcome {
    const storage = this.storage ?? tryAllocate(spec);
    if (isBusy(storage)) return storage;
    this.storage = storage;
    if (this.#copiedIn === span.epoch) return DONE;
    const target = new Claim(storage, 0, spec.byteLength, OVERWRITE);
    const claims = [target, span];
    const plan = stridedPlan(spec.device, claims, new Geometry(geometry.shape), geometry, elementBytes);
    const outcome = queuePlan(plan, claims, Wait.ASYNC);
    if (outcome === DONE) this.#copiedIn = span.epoch;
    return outcome;
  }

  dispose(): void {
    this.storage?.dispose();
    this.storage = this.#copiedIn = undefined;
  }
}

/** Parts of at most `most` elements, in row-major order. */
function* partsOf(geometry: Geometry, most: number): Iterable<Geometry> {
  if (geometry.count <= most) return yield geometry;
  const axis = geometry.shape.findIndex((size) => size > 1);
  const size = geometry.shape[axis];
  const step = Math.max(Math.floor((most * size) / geometry.count), 1);
  for (let at = 0; at < size; at += step) yield* partsOf(geometry.slice(axis, at, Math.min(at + step, size), 1), most);
}

export class SavedValue {
  readonly name: string;
  readonly layout: Layout;
  readonly claim: Claim;
  readonly #quotedName: string | undefined;
  readonly #region: Region;
  readonly #geometry: Geometry | undefined;
  /** Set if it is a tensor that is not contiguous. */
  readonly #strided: Geometry | undefined;
  readonly #copy: Duplicate | StridedCopy;
  #isFirstChoiceFull = false;
  #isWithinHost = false;
  /** The epoch in which all copies to its snapshot were queued. */
  #takenIn: number | undefined;

  /** It has a name if the format holds several values. */
  constructor(value: unknown, name?: string) {
    const tensor = asStrided(value);
    this.name = name ?? '';
    this.#quotedName = name === undefined ? undefined : quoteName(name);
    this.#region =
      tensor?.region ??
      asRegion(value) ??
      fail('ARGUMENT', `${this.#quotedName ?? 'what is saved'} must be a UVec or a Tensor, not ${show(value)}.`);
    this.#geometry = tensor?.geometry;
    this.#strided = tensor?.geometry.isContiguous ? undefined : tensor?.geometry;
    this.#copy = this.#strided ? new StridedCopy() : new Duplicate(true);
    this.layout = this.#region.layout;
    this.claim = this.about(() => (tensor ? claimSpan(tensor, READ) : this.#region.claim(READ)));
    this.about(() => this.claim.storage.checkAlive());
  }

  /** Puts its name in front of the detail of errors. */
  about<R>(work: () => R): R {
    try {
      return work();
    } catch (error) {
      throw this.#quotedName === undefined ? error : inContext(error, this.#quotedName);
    }
  }

  /** This and `bytes` are as of the last lease. */
  get shape(): readonly number[] {
    return this.#geometry?.shape ?? [this.claim.bytes / this.layout.size];
  }

  get bytes(): number {
    return this.#strided ? checkSize(this.#strided.count, 'the length', this.layout) : this.claim.bytes;
  }

  /** Whether the value may have been written since its snapshot was taken. It needs no lease. */
  get mayHaveChanged(): boolean {
    return this.#takenIn !== Atomics.load(words, this.claim.storage.header + EPOCH);
  }

  /** A step under the lease, which does nothing if the snapshot is up to date. */
  takeSnapshot(admitOnHost: (value: SavedValue) => void): Outcome {
    if (this.#takenIn === this.claim.epoch) return DONE;
    const outcome = this.#queueCopies(admitOnHost);
    if (outcome === DONE) this.#takenIn = this.claim.epoch;
    return outcome;
  }

  /** It copies where the data is, or to the host if `admitOnHost` does not throw. */
  #queueCopies(admitOnHost: (value: SavedValue) => void): Outcome {
    const { claim, bytes } = this;
    if (bytes === 0) return DONE;
    // A snapshot cannot be spilled, so a GPU where other calls count on that is the second choice. A short value
    // is joined with its neighbours on the host.
    const [holder, isShort] = [holderOf(claim), bytes < JOINED_BYTES && !this.#strided];
    const [first, second] = isShort || native.memory.spills(holder) ? [HOST, holder] : [holder, HOST];
    const device = this.#isFirstChoiceFull ? second : first;
    this.#isWithinHost = (validMask(claim) & (1 << HOST)) !== 0;
    const [copy, spec] = [this.#copy, { device, byteLength: bytes, capacity: bytes, label: labelOf(this.#region) }];
    try {
      if (device === HOST) admitOnHost(this);
      if (copy instanceof StridedCopy) return copy.step(claim, this.#strided as Geometry, this.layout.size, spec);
      return copy.step(claim, claim.epoch, spec, ({ valid, source }) => [
        [device, valid & (1 << device) ? device : source],
      ]);
    } catch (error) {
      if (device === second || !isError(error, 'OUT_OF_MEMORY')) throw error;
      copy.dispose();
      this.#isFirstChoiceFull = true;
      return this.#queueCopies(admitOnHost);
    }
  }

  /**
   * Yields the ranges of the snapshot, and frees that after the last time. Without a snapshot the lease must be held.
   * Each range is valid until the next is asked for.
   */
  async *ranges(call: FileCall, isLastTime = true): AsyncIterable<ByteRange> {
    const { storage } = this.#copy;
    if (this.bytes === 0) return;
    // That copy waits for no other work, so its time is not the timeout's, however long it is.
    if (storage && this.#isWithinHost) await runAsync(() => awaitQueuedWrites(contentsOf(storage), HOST, Wait.ASYNC));
    if (storage) yield contentsOf(storage);
    else if (this.#strided) yield* this.#gathered(this.#strided, call);
    else yield this.claim;
    if (isLastTime) this.dropSnapshot();
  }

  dropSnapshot(): void {
    this.#copy.dispose();
  }

  /** Makes a strided tensor dense part by part, in small buffers that do not count against memory limits. */
  async *#gathered(strided: Geometry, call: FileCall): AsyncIterable<ByteRange> {
    const [{ size }, device, copy] = [this.layout, holderOf(this.claim), new StridedCopy()];
    for (const geometry of partsOf(strided, SLICE_BYTES / size)) {
      const [span, bytes] = [claimSpan({ region: this.#region, geometry }, READ), geometry.count * size];
      const spec = { device, byteLength: bytes, capacity: bytes, uncounted: true };
      try {
        await call.run((wait) => runWithoutLease(wait, () => copy.step(span, geometry, size, spec)));
        yield contentsOf(copy.storage as Storage);
      } finally {
        copy.dispose();
      }
    }
  }
}
