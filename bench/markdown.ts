// Prints the JSON of a run as a Markdown table.
import { readReport } from './output/json.js';
import { formatMarkdown } from './output/markdown.js';

const files = process.argv.slice(2);
if (files.length !== 1) {
  console.error('Usage: npm run --silent bench:markdown -- results.json');
  process.exit(2);
}
console.log(formatMarkdown(readReport(files[0])));
