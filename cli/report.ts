// `uvec report`: its flags. It must not import the library, which would start a trace if UVEC_TRACE is still set.
import { parseArgs } from 'node:util';
import { EXIT } from './command.js';
import { formatSummary } from './trace/format.js';
import { readTrace } from './trace/read.js';
import { summarize } from './trace/summary.js';

const USAGE = `Usage: uvec report FILE [options]

Sums up a trace that a program wrote under UVEC_TRACE=FILE.

  --top N   the rows of each table (default: 10)
  --json    print the report as one JSON object

Exits with 0, or with 2 if the file is no trace.`;

const FLAGS = {
  top: { type: 'string', default: '10' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: FLAGS, allowPositionals: true });
  if (values.help) {
    console.log(USAGE);
    return EXIT.clean;
  }
  if (positionals.length !== 1) throw new Error(`name one trace file.\n\n${USAGE}`);
  if (!/^[1-9]\d*$/.test(values.top)) throw new Error(`--top must be a whole number from 1, not '${values.top}'.`);
  const summary = await summarize(readTrace(positionals[0]), Number(values.top));
  console.log(values.json ? JSON.stringify(summary) : formatSummary(summary));
  return EXIT.clean;
}
