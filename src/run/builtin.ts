// Running one of the addon's built-in kernels on ranges of vectors. docs/contributing.md shows how to add one.
import { HOST } from '../device/devices.js';
import { type Claim, toOperands } from '../lease/claim.js';
import { native } from '../native/calls.js';
import { busiestGpu } from '../residency/extents.js';
import { type Outcome, whenFresh } from '../residency/refresh.js';
import type { Steps, Wait } from '../wait/steps.js';
import { runOperation } from './operation.js';

/** What follows the operands in the kernel's struct of parameters, padding included. */
type Scalars = NodeJS.TypedArray;

export class Builtin {
  readonly #kernel: string;
  readonly #bytesPerThread: number;

  /** A GPU gets up to one thread for every `bytesPerThread` of the largest operand. */
  constructor(kernel: string, bytesPerThread: number) {
    this.#kernel = kernel;
    this.#bytesPerThread = bytesPerThread;
  }

  /** Takes the leases, copies in what is stale, and queues the kernel. Without a device it follows the data. */
  run(claims: readonly Claim[], scalars: Scalars, device: number | undefined, wait: Wait): Steps<void> {
    return runOperation(claims, device, wait, () =>
      this.step(claims, scalars, device ?? busiestGpu(claims) ?? HOST, wait),
    );
  }

  /** The same as a step of a larger operation, which holds the leases. */
  step(claims: readonly Claim[], scalars: Scalars, device: number, { blocking }: Wait): Outcome {
    return whenFresh(claims, device, blocking, () =>
      native.operations.builtin(
        this.#kernel,
        device,
        toOperands(claims),
        claims.length,
        scalars,
        this.#bytesPerThread,
        !blocking,
      ),
    );
  }
}
