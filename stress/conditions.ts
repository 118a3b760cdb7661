// What the main thread does to the devices while the workers run.
import { setTimeout as delay } from 'node:timers/promises';
import { configure, lose, reset } from 'uvec/emulator';
import type { Control } from './control.js';
import { isEmulated, lostDevice, type Plan } from './plan.js';
import { PROFILES } from './profiles.js';
import { Random } from './random.js';

/** Spells in which the emulator's work runs late enough for a missing wait to show. */
export async function varyDelays(plan: Plan, control: Control): Promise<void> {
  const random = new Random(plan.seed, -3);
  const emulated = plan.devices.filter(isEmulated);
  const usual = { copyDelayMs: PROFILES[plan.profile].copyDelayMs ?? 0, kernelDelayMs: 0 };
  while (emulated.length > 0 && !control.stopped) {
    for (const device of emulated) configure(device, usual);
    await delay(400);
    configure(random.pick(emulated), random.oneIn(2) ? { copyDelayMs: usual.copyDelayMs + 0.5 } : { kernelDelayMs: 2 });
    await delay(80);
  }
}

/** Resolves to the number of losses. */
export async function loseDevice(plan: Plan, control: Control): Promise<number> {
  const random = new Random(plan.seed, -4);
  const device = lostDevice(plan);
  let losses = 0;
  for (; device && !control.stopped; losses++) {
    await delay(100 + random.below(300));
    lose(device);
    await delay(random.below(60));
    reset(device);
  }
  return losses;
}
