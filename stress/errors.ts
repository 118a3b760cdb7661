// Which errors a run brings on itself.
import { lostDevice, type Plan } from './plan.js';

/** Its name, if it has no code. */
export function codeOf(error: unknown): string {
  const { code, name } = (error ?? {}) as { code?: unknown; name?: unknown };
  return String(code ?? name);
}

export function isInjected(error: unknown, plan: Plan): boolean {
  if (codeOf(error) === 'ERR_UVEC_DEVICE_LOST') return lostDevice(plan) !== undefined;
  return plan.faults > 0 && ['ERR_UVEC_DRIVER', 'ERR_UVEC_OUT_OF_MEMORY'].includes(codeOf(error));
}

/** In a spell of a memory limit, all that could be spilled may be in use. */
export function isOverLimit(error: unknown): boolean {
  return codeOf(error) === 'ERR_UVEC_OUT_OF_MEMORY' && String(error).includes('setMemoryLimit');
}

export function describe(error: unknown): string {
  return error instanceof Error ? (error.stack ?? error.message) : String(error);
}

/** Calls `attempt` until it meets no injected fault. */
export async function despiteFaults<T>(plan: Plan, attempt: () => Promise<T>): Promise<T> {
  for (let left = 10_000; ; left--) {
    try {
      return await attempt();
    } catch (error) {
      if (left === 0 || !isInjected(error, plan)) throw error;
    }
  }
}
