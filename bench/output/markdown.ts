// A report as a table for the documentation.
import type { Figure, Report, Result } from '../report.js';
import { amount, describeScore, describeSetup, describeTarget, spread } from './words.js';

export function formatMarkdown(report: Report): string {
  const lines = [
    `${describeSetup(report)} Medians, with quartiles in brackets.`,
    '',
    '| work | figure | compared with | result | target |',
    '|---|---|---|---|---|',
    ...report.results.map(row),
  ];
  const remarks = [...report.notes, ...report.errors.map((error) => `Failed: ${error.split('\n')[0]}`)];
  if (remarks.length > 0) lines.push('', ...remarks.map((remark) => `- ${remark}`));
  return lines.join('\n');
}

function row(result: Result): string {
  const { title, unit, target, verdict } = result;
  const [subject, ...others] = result.figures;
  const value = (figure: Figure): string => `${amount(figure.median, unit)} (${spread(figure, unit)})`;
  const cells = [
    title,
    value(subject),
    others.map((figure) => `${figure.name}: ${value(figure)}`).join('<br>'),
    describeScore(result),
    target ? `${describeTarget(result)}: ${verdict === 'MISSED' ? '**missed**' : verdict}` : 'none',
  ];
  return `| ${cells.join(' | ')} |`;
}
