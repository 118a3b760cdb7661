// Draws the JSON of a run.
import { writeFileSync } from 'node:fs';
import { readReport } from './output/json.js';
import { formatSvg } from './output/svg.js';

const files = process.argv.slice(2);
if (files.length !== 2) {
  console.error('Usage: npm run bench:chart -- results.json chart.svg');
  process.exit(2);
}
writeFileSync(files[1], `${formatSvg(readReport(files[0]))}\n`);
