// Figures and targets in words, for the tables and the chart.
import { rivalOf } from '../judge.js';
import type { Figure, Report, Result } from '../report.js';

/** Three digits, or all that come before the point. */
export function digits(value: number): string {
  return Math.abs(value) >= 99.95 ? value.toFixed(0) : value.toPrecision(3);
}

function scaleFor(value: number, unit: Result['unit']): [factor: number, name: string] {
  if (unit === 'bytes' && value >= 2 ** 20) return [2 ** -20, 'MiB'];
  if (unit !== 'µs') return [1, unit];
  if (Math.abs(value) >= 1000) return [1e-3, 'ms'];
  return Math.abs(value) >= 1 ? [1, 'µs'] : [1e3, 'ns'];
}

export function amount(value: number, unit: Result['unit']): string {
  const [factor, name] = scaleFor(value, unit);
  return `${digits(value * factor)} ${name}`;
}

/** In the median's unit. */
export function spread({ median, quartiles }: Figure, unit: Result['unit']): string {
  const [factor] = scaleFor(median, unit);
  return quartiles.map((value) => digits(value * factor)).join('–');
}

export function describeScore({ target, score, figures, unit }: Result): string {
  if (target === undefined) {
    return figures.length > 1
      ? `${digits(figures[0].median / figures[1].median)} × the time of ${figures[1].name}`
      : '';
  }
  if (score === undefined) return '';
  const rival = rivalOf(target, figures)?.name;
  if (rival === undefined) return `${amount(score, unit)}${target.kind === 'worst' ? ' at worst' : ''}`;
  if (target.kind === 'excess') return `${amount(score, unit)} more than ${rival}`;
  return `${digits(score)} × the ${target.kind === 'speed' ? 'speed' : unit === 'bytes' ? 'bytes' : 'time'} of ${rival}`;
}

export function describeTarget({ target, unit }: Result): string {
  if (target === undefined) return '';
  const { kind, bound } = target;
  const [factor, name] = scaleFor(bound, unit);
  if (kind === 'speed') return `at least ${Number(bound.toPrecision(3))}`;
  if (kind === 'time') return `at most ${bound}`;
  if (kind === 'growth') return `under ${bound}`;
  return `${kind === 'excess' ? 'at most' : 'under'} ${bound * factor} ${name}`;
}

export function describeSetup({ machine: { device, cpu, cores, node }, peers }: Report): string {
  const machine = [device ?? 'no GPU', `${cores} cores of ${cpu}`, `Node ${node}`].join(', ');
  return peers.length > 0 ? `${machine}. Peers: ${peers.join(', ')}.` : `${machine}.`;
}
