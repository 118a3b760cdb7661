// Results as a table: a row for each contender, with the ratio and its target beside uvec's.
import type { Result } from './measure.js';

const HEADER = ['work', 'by', 'median ms', 'quartiles', 'GB/s', 'ratio', 'target', ''];

/** With `judged`, each ratio is marked as meeting or missing its target. */
export function formatTable(results: Result[], judged: boolean): string {
  const rows = [HEADER, ...results.flatMap((result) => rowsOf(result, judged))];
  const widths = HEADER.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const format = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column])).join('  ');
  return rows.map((row) => format(row).trimEnd()).join('\n');
}

function rowsOf({ name, bytes, timings, ratio, target, met }: Result, judged: boolean): string[][] {
  const rows = timings.map(({ name: contender, medianMs, spreadMs }, i) => [
    i === 0 ? name : '',
    contender,
    medianMs.toFixed(3),
    spreadMs.map((ms) => ms.toFixed(3)).join('-'),
    (bytes / medianMs / 1e6).toFixed(1),
  ]);
  rows[0].push(
    `${ratio.toFixed(3)} x ${target.of}`,
    `${target.of === 'time' ? '<=' : '>='} ${target.ratio.toFixed(2)}`,
  );
  if (judged) rows[0].push(met ? 'met' : 'MISSED');
  return rows;
}
