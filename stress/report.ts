// What a run reports, and how that reads as text.
import type { Device } from 'uvec';
import type { Leak } from './audit.js';
import type { Waits } from './control.js';
import type { Violation } from './journal.js';
import type { Range } from './plan.js';
import type { ProfileName } from './profiles.js';

export interface Progress {
  seconds: number;
  operations: number;
  kills: number;
}

export interface Sample extends Progress {
  /** The process's resident memory. */
  bytes: number;
}

export interface Report extends Progress {
  profile: ProfileName;
  seed: number;
  threads: number;
  devices: Device[];
  byOperation: Record<string, number>;
  /** How the operations ended. Poison, timeouts, aborts, deadlocks, faults and refusals are provoked. */
  outcomes: Record<string, number>;
  /** The `transfers()` of the shared vectors, and the races for a stale one. */
  copies: { count: number; bytes: number };
  raceRounds: number;
  byDeath: Record<string, number>;
  faults: number;
  /** How often a GPU was lost. */
  losses: number;
  /** Percentiles of the time to an operation's first lease, or to its end if it holds none. They are up to a fifth too high. */
  waitMs: Waits;
  /** It should level off after the warm-up. The harness does not judge that. */
  residentMemory: Sample[];
  /** By device. Null if the run ended early. */
  leaks: Record<string, Leak> | null;
  violations: Violation[];
}

const SHOWN_SAMPLES = 10;

const number = (value: number): string => value.toLocaleString('en-US');
const showRange = ({ vector, begin, end }: Range): string => `vector ${vector} [${begin}, ${end})`;

function list(counts: object): string {
  return Object.entries(counts)
    .map(([name, count]) => `${name} ${number(count)}`)
    .join(', ');
}

export function formatProgress({ seconds, operations, kills }: Progress): string {
  return `${Math.round(seconds)} s: ${number(operations)} operations, ${number(kills)} kills`;
}

function formatViolation({ kind, detail, range, history = [] }: Violation): string[] {
  return [
    '',
    `${kind}${range ? ` in ${showRange(range)}` : ''}: ${detail}`,
    ...history.map((step) => `  at ${step.clock}, thread ${step.thread}: ${step.operation}, ${showRange(step)}`),
  ];
}

export function formatReport(report: Report): string {
  const { residentMemory, leaks, violations } = report;
  const stride = Math.ceil(residentMemory.length / SHOWN_SAMPLES);
  const memory = residentMemory
    .filter((_, index) => (residentMemory.length - 1 - index) % stride === 0)
    .map(({ bytes }) => Math.round(bytes / 2 ** 20));
  const left = Object.entries(leaks ?? {}).filter(([, leak]) => leak.usedBytes + leak.mirrors > 0);
  const leaked = left.map(([device, leak]) => `${number(leak.usedBytes)} bytes on ${device}`).join(', ') || 'none';
  const rows = {
    run: `${report.seconds} s, ${report.threads} threads, on cpu, ${report.devices.join(', ')}`,
    profile: report.profile,
    seed: report.seed,
    operations: `${number(report.operations)} (${list(report.outcomes)})`,
    copies: `${number(report.copies.count)}, of ${number(report.copies.bytes)} bytes; ${report.raceRounds} race rounds`,
    kills: `${number(report.kills)} (${list(report.byDeath)})`,
    faults: number(report.faults) + (report.losses > 0 ? `, and ${number(report.losses)} losses of a GPU` : ''),
    'waits, ms': list(report.waitMs),
    'memory, MiB': memory.join(' ') || 'not sampled',
    leaks: leaks ? leaked : 'not checked',
    violations: violations.length || 'none',
  };
  const lines = Object.entries(rows).map(([name, value]) => name.padEnd(13) + value);
  return [...lines, ...violations.flatMap(formatViolation)].join('\n');
}
