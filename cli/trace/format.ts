// A trace's summary as tables.
import querystring from 'node:querystring';
import type { Summary } from './summary.js';

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

const time = (ms: number): string => `${ms.toFixed(ms < 10 ? 2 : 0)} ms`;
const name = (label: string | undefined, vector: number | undefined): string => label ?? (vector ? `#${vector}` : '');

/** From the working directory, if it lies under that. */
function place(site: string | undefined): string {
  const text = String(site ?? '');
  return (text.startsWith('file://') ? querystring.unescape(text.slice(7)) : text).replace(`${process.cwd()}/`, '');
}

/** A label is the user's text, and must not steer the terminal. */
function printable(cell: unknown): string {
  return String(cell).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

function table(title: string, header: string[], rows: unknown[][]): string {
  if (rows.length === 0) return `${title}: none`;
  const cells = [header, ...rows].map((row) => row.map(printable));
  const widths = header.map((_, column) => cells.reduce((widest, row) => Math.max(widest, row[column].length), 0));
  const lines = cells.map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column])).join('  ')}`.trimEnd());
  return [title, ...lines].join('\n');
}

export function formatSummary({ totals, kernels, copiers, waits, bouncers }: Summary): string {
  const { copies, launches, evictions } = totals;
  return [
    `copies: ${copies.count}, ${size(copies.bytes)}, ${time(copies.ms)}; waits: ${totals.waits.count}, ` +
      `${time(totals.waits.ms)}; launches: ${launches}; evictions: ${evictions}`,
    table(
      'Kernels by time',
      ['time', 'launches', 'each', 'kernel', 'device'],
      kernels.map((k) => [time(k.ms), k.count, `${((1000 * k.ms) / k.count).toFixed(1)} µs`, k.kernel, k.device]),
    ),
    table(
      'Heaviest copiers',
      ['bytes', 'copies', 'time', 'vector', 'way', 'access', 'at'],
      copiers.map((c) => [
        size(c.bytes),
        c.count,
        time(c.ms),
        name(c.label, c.vector),
        `${c.from} → ${c.to}`,
        c.access,
        place(c.site),
      ]),
    ),
    table(
      'Longest waits',
      ['time', 'thread', 'vector', 'access', 'at', 'for'],
      waits.map((w) => [
        time(w.ms),
        w.thread,
        name(w.label, w.vector),
        w.access,
        place(w.site),
        w.holder ?? `the ${w.reason}`,
      ]),
    ),
    table(
      'Vectors that bounce',
      ['bytes', 'returns', 'vector', 'between', 'at'],
      bouncers.map((b) => [
        size(b.bytes),
        b.returns,
        name(b.label, b.vector),
        b.devices.join(', '),
        b.sites.slice(0, 3).map(place).join(', '),
      ]),
    ),
  ].join('\n\n');
}
