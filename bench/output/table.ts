// A report for the terminal: each result's verdict, then a line for each contender.
import type { Report, Result } from '../report.js';
import { amount, describeScore, describeSetup, describeTarget, digits, spread } from './words.js';

export function formatTable(report: Report): string {
  const { results, notes, errors } = report;
  const width = Math.max(...results.flatMap(({ figures }) => figures.map(({ name }) => name.length)));
  const having = (verdict: Result['verdict']): string[] =>
    results.filter((r) => r.verdict === verdict).map(({ id }) => id);
  const missed = having('MISSED');
  const counts = `${having('met').length} met, ${having('not judged').length} not judged, ${missed.length} missed`;
  const summary = `Targets: ${counts}${missed.length > 0 ? `: ${missed.join(', ')}` : ''}.`;
  return [
    `${describeSetup(report)} Medians, with quartiles.`,
    ...results.flatMap((result) => [heading(result), ...figureLines(result, width)]),
    '',
    ...notes,
    ...errors.map((error) => `ERROR in ${error}`),
    ...(results.some(({ target }) => target) ? [summary] : []),
  ].join('\n');
}

function heading(result: Result): string {
  const verdict = result.target ? `${describeTarget(result)}: ${result.verdict}` : '';
  return [`${result.id}: ${result.title}`, describeScore(result), verdict].filter(Boolean).join(' | ');
}

function figureLines({ figures, unit, bytes }: Result, width: number): string[] {
  return figures.map((figure) => {
    const rate = bytes === undefined ? '' : `${digits(bytes / figure.median / 1000)} GB/s`;
    const cells = [
      figure.name.padEnd(width),
      amount(figure.median, unit).padStart(9),
      spread(figure, unit).padEnd(11),
      rate,
    ];
    return `  ${cells.join('  ')}`.trimEnd();
  });
}
