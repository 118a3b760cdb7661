// The one description of work on a device. Users' kernels, built-in ones, uvec/ops, batches of ranges and graphs are
// all commands, and submit.ts runs or records them. docs/internals/contributing.md shows how to add one.
import type { Claim } from '../lease/claim.js';
import type { Storage } from '../lease/storage.js';
import type { Busy } from '../native/calls.js';
import type { Outcome } from '../residency/refresh.js';
import type { Steps, Wait } from '../wait/steps.js';
import type { Plan } from './plan.js';

export type Verdict = readonly bigint[];

export interface Command<P extends Plan = Plan> {
  /** It holds leases on all of these at once, from its first read to its last write. */
  readonly claims: readonly Claim[];
  /**
   * It is called under the leases, perhaps several times, and throws if the vectors do not suit it. With `onlyChecks`
   * the plan finds the verdict, and writes to no claim.
   */
  plan(device: number, onlyChecks: boolean): P | Busy;

  /** Its name in traces. By default that is the name of the user's call. */
  readonly name?: string;
  /** The claims whose data it follows if no device is named. All of them by default. */
  readonly followed?: readonly Claim[];
  /** It loads users' code ahead of the leases. Such a command goes from the host to the default device. */
  load?(device: number, wait: Wait): Steps<unknown>;
  /** Once that code is loaded. It tells whether it has done the work as a PreparedLaunch. */
  tryShortcut?(device: number): boolean;
  /** Outside a graph it may do without a plan, as a copy over the bus does. This is that step, or gives undefined. */
  direct?(device: number): Outcome | undefined;
  /** For a command that writes to users' memory unless its verdict is bad. It tells whether that is good. */
  accepts?(submitted: Submitted<P>): boolean;
  /** What it has done if the verdict is good, for the error that says that the verdict could not be read. */
  readonly effect?: string;
  readonly refusesRecording?: boolean;
}

export interface Submitted<P extends Plan = Plan> {
  /** The one that was queued. There is none after a shortcut or a direct step. */
  readonly plan: P;
  /** The caller takes these over. */
  readonly results: readonly Storage[];
  readonly verdict?: Verdict | undefined;
  /** How often the launches were queued. Only a graph asks for more than once. */
  readonly times?: number;
}
