// Noting commands while `record` runs its function.
import { deviceName } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { resolveTogether } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import { native } from '../native/calls.js';
import { allocateNow } from '../run/allocate.js';
import type { Command, Submitted } from '../run/command.js';
import type { Plan, PlannedResult } from '../run/plan.js';
import { checkNotRecording, type Recording } from '../run/recording.js';
import { fillNew, ZERO } from '../vector/fill.js';
import { run, Wait } from '../wait/steps.js';

/** A vector whose length the graph decides: a result that was made inside `record`, or the scratch memory. */
export interface FittedVector {
  readonly storage: Storage;
  readonly elementBytes: number;
}

export interface RecordedCommand {
  readonly command: Command;
  readonly results: readonly FittedVector[];
}

const MOST_COMMANDS = 100_000;

export class GraphBuilder implements Recording {
  readonly device: number;
  readonly commands: RecordedCommand[] = [];
  /** The most that a command needs. */
  scratchBytes = 0;

  constructor(device: number) {
    this.device = device;
  }

  /** It plans the command in order to check it and to make its results. A run plans it again. */
  add<P extends Plan>(command: Command<P>, named: number | undefined): Submitted<P> {
    const { device } = this;
    if (command.refusesRecording) checkNotRecording();
    if (named !== undefined && named !== device)
      fail('ARGUMENT', `the graph is recorded for ${deviceName(device)}, but a call names ${deviceName(named)}.`);
    if (this.commands.length === MOST_COMMANDS)
      fail('LIMIT', `a graph has at most ${MOST_COMMANDS} calls. Record one step, and run it with times.`);
    resolveTogether(command.claims);
    const plan = command.plan(device, false) as P;
    const results: FittedVector[] = [];
    try {
      for (const result of plan.results) this.#addUnwritten(result, results);
    } catch (error) {
      for (const { storage } of results) storage.dispose();
      throw error;
    }
    this.commands.push({ command, results });
    this.scratchBytes = Math.max(this.scratchBytes, plan.scratchBytes);
    return { plan, results: results.map(({ storage }) => storage) };
  }

  /** It is poisoned until the first run, and holds zeros in case somebody clears that poison. */
  #addUnwritten({ bytes, elementBytes }: PlannedResult, results: FittedVector[]): void {
    const storage = allocateNow({ device: this.device, byteLength: bytes, capacity: bytes });
    results.push({ storage, elementBytes });
    run(fillNew(storage, ZERO, this.device, Wait.BLOCKING));
    native.residency.markDamaged(storage.id, 0, bytes, true, false);
  }
}
