#!/usr/bin/env node
// The `uvec` command.
import { createRequire } from 'node:module';
import { type Command, EXIT } from './command.js';

// Loaded when chosen, so that `--help` works even where the addon does not.
const COMMANDS = new Map<string, { summary: string; load(): Promise<Command> }>([
  ['info', { summary: 'show what works on this machine, and how to mend the rest', load: () => import('./info.js') }],
  ['bench', { summary: 'time copies beside the bare driver', load: () => import('./bench.js') }],
  [
    'stress',
    { summary: 'check this machine under dying threads and failing devices', load: () => import('./stress.js') },
  ],
  ['report', { summary: 'sum up a trace: who copies, who waits, what bounces', load: () => import('./report.js') }],
]);

const USAGE = `Usage: uvec COMMAND [options]

${[...COMMANDS].map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`).join('\n')}

uvec COMMAND --help lists a command's options. uvec --version prints the version.`;

async function main([name, ...args]: string[]): Promise<number> {
  if (name === '--help' || name === '-h') {
    console.log(USAGE);
    return EXIT.clean;
  }
  if (name === '--version') {
    console.log(createRequire(import.meta.url)('uvec/package.json').version);
    return EXIT.clean;
  }
  const giveUp = (problem: string, text: string): number => {
    if ([name, ...args].includes('--json')) console.log(JSON.stringify({ ok: false, problem }));
    console.error(text);
    return EXIT.unusable;
  };
  const command = COMMANDS.get(name);
  if (!command) {
    const problem = `'${name}' is no command.`;
    return giveUp(problem, name === undefined ? USAGE : `uvec: ${problem}\n\n${USAGE}`);
  }
  try {
    return await (await command.load()).run(args);
  } catch (error) {
    const { message } = error as Error;
    return giveUp(message, `uvec ${name}: ${message}`);
  }
}

const code = await main(process.argv.slice(2));
// A hung worker must not keep the process alive, and a pipe must get all of the output first.
process.stdout.write('', () => process.exit(code));
