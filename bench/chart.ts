// Draws the JSON of a run, or some of its rows. A survey is drawn as the spread of its cases.
import { writeFileSync } from 'node:fs';
import { rivalOf } from './judge.js';
import { readReport } from './output/json.js';
import { formatSpread } from './output/spread-svg.js';
import { formatSvg } from './output/svg.js';
import type { Result } from './report.js';

function exit(message: string): never {
  console.error(message);
  process.exit(2);
}

const [input, output, ...ids] = process.argv.slice(2);
if (output === undefined)
  exit(`Usage: npm run bench:chart -- results.json chart.svg [ID...]

With ids, it draws only those rows, each beside the contender that its target is judged against.`);
const report = readReport(input);

function pick(id: string): Result {
  const result = report.results.find((each) => each.id === id) ?? exit(`${input} has no row with the id '${id}'`);
  const rival = result.target && rivalOf(result.target, result.figures);
  return rival ? { ...result, figures: [result.figures[0], rival] } : result;
}

const format = report.means && ids.length === 0 ? formatSpread : formatSvg;
writeFileSync(output, `${format(ids.length > 0 ? { ...report, results: ids.map(pick) } : report)}\n`);
