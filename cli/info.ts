// `uvec info`: its flags and its output.
import { parseArgs } from 'node:util';
import { EXIT } from './command.js';
import { examine, type Finding, type Machine } from './machine.js';

const USAGE = `Usage: uvec info [options]

Tries the addon, the driver, each device, pinning and NVRTC, and gives the remedy for what is missing.

  --require LIST   fail without these, with commas between: gpu, pinning, nvrtc
  --json           print the findings as one JSON object

Exits with 0 if uvec works here, with or without a GPU; 1 if the addon does not load, a device fails, or something
required is missing; and 2 if it could not run.`;

const FLAGS = {
  require: { type: 'string', multiple: true },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const REQUIREMENTS = new Map<string, 'driver' | 'pinning' | 'nvrtc'>([
  ['gpu', 'driver'],
  ['pinning', 'pinning'],
  ['nvrtc', 'nvrtc'],
]);

const LABEL_WIDTH = 9;

export async function run(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: FLAGS });
  if (values.help) {
    console.log(USAGE);
    return EXIT.clean;
  }
  const required = (values.require?.flatMap((list) => list.split(',')) ?? []).map((name) => {
    const part = REQUIREMENTS.get(name);
    if (!part) throw new Error(`--require takes gpu, pinning and nvrtc, not '${name}'.`);
    return part;
  });
  delete process.env.UVEC_TRACE; // or it would replace the trace that the user is looking into
  const machine = await examine();
  const vital = [machine.addon, ...(machine.devices ?? []), ...required.map((part) => machine[part])];
  const ok = vital.every((finding) => finding?.ok);
  console.log(values.json ? JSON.stringify({ ok, ...machine }) : format(machine));
  return ok ? EXIT.clean : EXIT.failed;
}

function line(label: string, facts: (string | undefined)[], finding?: Finding, bad = 'FAILS'): string {
  const known = facts.filter(Boolean).join(', ');
  const text = [known, finding?.problem && `${bad}: ${finding.problem}`].filter(Boolean).join('\n');
  return label.padEnd(LABEL_WIDTH) + text.replaceAll('\n', `\n${' '.repeat(LABEL_WIDTH)}`);
}

function format(machine: Machine): string {
  const { version, node, platform, glibc, addon, driver, devices, defaultDevice, pinning, nvrtc } = machine;
  const lines = [
    line('uvec', [version, `Node ${node}`, platform, glibc && `glibc ${glibc}`]),
    line('addon', addon.ok ? [addon.prebuilt ? 'prebuilt' : 'built here', addon.path] : [], addon),
  ];
  if (!driver || !devices || !defaultDevice || !pinning || !nvrtc) {
    return [...lines, 'The driver, the devices, pinning and NVRTC cannot be tried without the addon.'].join('\n');
  }
  return [
    ...lines,
    line('driver', [driver.version, driver.cuda && `CUDA ${driver.cuda}`], driver, 'no GPU'),
    ...devices.map((each) => line(each.id, [each.name, `${(each.totalBytes / 2 ** 30).toFixed(1)} GiB`], each)),
    line('emu:0-3', ['emulated GPUs, on every machine']),
    line('default', [defaultDevice.id, defaultDevice.setting && `UVEC_DEVICE=${defaultDevice.setting}`], defaultDevice),
    line('pinning', [pinning.ok ? 'works' : undefined], pinning, 'unavailable'),
    line('NVRTC', [nvrtc.version, nvrtc.path], nvrtc, 'unavailable'),
  ].join('\n');
}
