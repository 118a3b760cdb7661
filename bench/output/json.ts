// A report as JSON, with a line for each result.
import { readFileSync } from 'node:fs';
import type { Report } from '../report.js';

export function formatJson({ results, ...rest }: Report): string {
  const members = Object.entries(rest).map(([key, value]) => `  "${key}": ${JSON.stringify(value)},`);
  const lines = results.map((result) => `    ${JSON.stringify(result)}`);
  return ['{', ...members, '  "results": [', lines.join(',\n'), '  ]', '}'].join('\n');
}

/** Exits with the reason if the file holds no report. */
export function readReport(file: string): Report {
  try {
    const report = JSON.parse(readFileSync(file, 'utf8'));
    if (!Array.isArray(report?.results) || !report.machine) throw new Error('it is not from `npm run bench -- --out`');
    return report;
  } catch (error) {
    console.error(`cannot read ${file}: ${(error as Error).message}`);
    process.exit(2);
  }
}
