// The lease that the server's thread holds for one loan.

import type { Device } from '../device/devices.js';
import { deviceName, HOST, startDevice } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { MODE_NAMES, type Mode, type ModeName, OVERWRITE, toOperands, WRITE } from '../lease/claim.js';
import { markOpenEnded } from '../lease/records.js';
import { native, newWatchKey, type Status } from '../native/calls.js';
import { EXPOSED } from '../native/generated/layout.js';
import { whenFresh } from '../residency/refresh.js';
import { allocateNow } from '../run/allocate.js';
import { runAndKeepLease } from '../run/operation.js';
import { OperationRequest } from '../run/operation-request.js';
import { elementLayout } from '../types/elements.js';
import { Region } from '../vector/region.js';
import { runAsync, type Steps, Wait } from '../wait/steps.js';
import {
  type BorrowRequest,
  fromWireDevice,
  type Grant,
  learnUuidsIfStarted,
  OUTCOMES,
  startDriverFor,
  type TensorLayout,
} from './protocol.js';

/** As Loan::Ending in native/operations/loan.h. */
const ENDINGS = [...OUTCOMES, 'cut off'] as const;
export type Ending = (typeof ENDINGS)[number];

export interface Published {
  /** For a tensor, it is from the lowest element to the highest. */
  readonly region: Region;
  readonly tensor?: TensorLayout | undefined;
  /** Some elements of the region are not the tensor's. */
  readonly hasGaps?: boolean | undefined;
}

export interface LoanInfo {
  name: string;
  mode: ModeName;
  device: Device;
  /** In elements. */
  begin: number;
  end: number;
  /** The borrower's process id. It is 0 for a process in another container. */
  pid: number;
}

const idAndBytes = new Float64Array(2);

export class Lending {
  /** The key of the addon's loan. */
  readonly key: number = newWatchKey();
  /** The size of all the memory that the loan lies in. */
  memoryBytes = 0;
  #request: OperationRequest | undefined;

  get isGranted(): boolean {
    return this.#request !== undefined;
  }

  /** Ends when the range is valid on the device, and no queued work is in the borrower's way. */
  *open(
    { region, tensor, hasGaps }: Published,
    asked: BorrowRequest,
    server: number,
    pid: number,
    wait: Wait,
  ): Steps<Grant> {
    const { name, begin = 0, end } = asked;
    const isWhole = asked.begin === undefined && end === undefined;
    if (asked.mode !== 'read' && !region.writable)
      fail('READONLY', `${JSON.stringify(name)} is published for reading only.`);
    const mode = MODE_NAMES.indexOf(asked.mode) as Mode;
    const claim = (isWhole ? region : region.slice(begin, end)).claim(
      isWhole && hasGaps && mode === OVERWRITE ? WRITE : mode,
    );
    yield* startDriverFor(asked.device, wait);
    const device = fromWireDevice(asked.device);
    yield* startDevice(device, wait);

    const [claims, { size, dtype }] = [[claim], region.layout];
    const lend = (): Status => {
      const info: LoanInfo = {
        name,
        mode: asked.mode,
        device: deviceName(device),
        begin,
        end: begin + claim.bytes / size,
        pid,
      };
      return native.ipc.lend(this.key, device, toOperands(claims), server, JSON.stringify(info), idAndBytes);
    };
    const probe = (): Status => native.operations.probe(device, toOperands(claims), 1);
    const request = new OperationRequest(claims, false);
    yield* runAndKeepLease(
      request,
      device,
      wait,
      () => whenFresh(claims, device, false, lend),
      () => whenFresh(claims, device, false, probe),
    );
    markOpenEnded(claim.record);
    this.#request = request;
    this.memoryBytes = idAndBytes[1];
    return {
      mode: MODE_NAMES[claim.mode],
      dtype,
      elementBytes: size,
      length: claim.bytes / size,
      memory: idAndBytes[0],
      begin: claim.begin,
      end: claim.end,
      tensor: isWhole ? tensor : undefined,
    };
  }

  markUnwritten(bounds: readonly number[]): void {
    for (let at = 0; at < bounds.length; at += 2) native.ipc.markUnwritten(this.key, bounds[at], bounds[at + 1]);
  }

  /** Returns false if what was written has been lost with the publisher's GPU. */
  end(ending: Ending): boolean {
    const request = this.#request;
    if (!request) return true;
    this.#request = undefined;
    const isKept = native.ipc.endLoan(this.key, ENDINGS.indexOf(ending));
    request.release();
    return isKept;
  }
}

/** Lends an empty vector to nobody, so that the first borrower does not wait 2 ms while this code is compiled. */
export function warmUp(): Promise<void> {
  return runAsync(function* () {
    learnUuidsIfStarted();
    const [key, storage] = [newWatchKey(), allocateNow({ device: HOST, byteLength: 0, capacity: 0 }, EXPOSED)];
    const [lending, region] = [new Lending(), new Region(storage, elementLayout('uint8'), 0, 0, false)];
    try {
      native.ipc.beginPublication(key, storage.id);
      const wait = Wait.from({ signal: new AbortController().signal }, false);
      yield* lending.open({ region }, { type: 'borrow', name: '', mode: 'read', device: 'cpu' }, 0, 0, wait);
    } finally {
      lending.end('unused');
      native.ipc.close(key);
      storage.dispose();
    }
  }, true);
}
