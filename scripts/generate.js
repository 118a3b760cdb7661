// Writes src/native/generated from the C++ headers, so that the two languages agree on every constant and layout.
// With --check it only tells whether those files are up to date. It reads the plain declarations that these headers
// keep to: constants, enums, and structs of numbers, arrays and other such structs.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fail, root } from './shell.js';

const KERNEL_HEADERS = ['params.h', 'strided_params.h', 'ranges.h', 'ops/arguments.h', 'ops/products.h'].map(
  (name) => `kernels/${name}`,
);
/** The constants and enums that are taken from each of the other headers. */
const CHOSEN = {
  'platform/basics.h': 'kHost kFirstEmulated kFirstCuda kDeviceCount',
  'platform/error.h': 'kFullArena',
  'platform/files.h': 'Kind',
  'device/caller.h': 'Status Kind',
  'residency/work.h': 'Mode kOperandNumbers',
  'operations/packet.h': 'PacketFlag',
  'bindings/bind.h': 'Role',
};

const numberOf = (kind, bytes) => ({ kind, bytes, alignment: bytes });
const types = new Map([
  ...['u64', 'long long', 'Type'].map((name) => [name, numberOf('u64', 8)]),
  ...['u32', 'int', 'Word'].map((name) => [name, numberOf('u32', 4)]),
  ...['u8', 'bool'].map((name) => [name, numberOf('u8', 1)]),
  ...['double', 'std::atomic<double>'].map((name) => [name, numberOf('double', 8)]),
  ['PartAddress', numberOf('address', 8)],
  ['OperandSpan', { kind: 'span', bytes: 16, alignment: 8 }],
]);
const values = new Map([['KiB', 1024]]);

const read = (header) => readFileSync(`native/${header}`, 'utf8').replace(/\/\/.*/g, '');
const upperCase = (name) =>
  name
    .replace(/^k(?=[A-Z])/, '')
    .replace(/(?<=[a-z])(?=[A-Z])/g, '_')
    .toUpperCase();
const roundUp = (value, unit) => Math.ceil(value / unit) * unit;

/** Undefined for an expression that is more than arithmetic on known names. */
function evaluate(expression) {
  const plain = expression
    .replace(/\w+\{(\d+)\}|(\d+)ull/g, '$1$2')
    .replace(/(\de-?\d+)f/g, '$1')
    .replace(/\b[A-Za-z]\w*/g, (name) => values.get(name) ?? name)
    .replace(/<< *(\d+)/g, '* 2 ** $1');
  return /^(?:\de|[\d\s+*/()-])+$/.test(plain) ? new Function(`return ${plain}`)() : undefined;
}

/** Each constant and enumerator, with its own name or its enum's as `group`. */
function constantsOf(text) {
  const found = [];
  const declarations = /constexpr \w+ (k\w+ = [^;]*);|enum (?:class )?(\w*)[^{;]*\{([^}#]*)\}/g;
  for (const [, constants, group, enumerators] of text.matchAll(declarations)) {
    let value = -1;
    for (const item of (constants ?? enumerators).split(',').filter((each) => each.trim())) {
      const [name, expression] = item.split('=').map((each) => each.trim());
      value = expression === undefined ? value + 1 : evaluate(expression);
      if (value === undefined) continue;
      values.set(name, value);
      found.push({ group: group ?? name, name: upperCase(name), value });
    }
  }
  return found;
}

/** Each struct whose fields all have known types, laid out as C does. */
function structsOf(text) {
  const found = [];
  for (const [, name, body] of text.matchAll(/^struct (\w+) \{\n(.*?)^\};/gms)) {
    const struct = { name, kind: name, bytes: 0, alignment: 1, fields: [] };
    const declarations = body
      .replace(/enum[^}]*\};|void \w+\(\) \{.*/gs, '')
      .split(';')
      .slice(0, -1);
    const parsed = declarations.map((each) => /^\s*(long long|\S+) (.*)$/s.exec(each));
    if (types.has(name) || !parsed.every((each) => types.has(each?.[1]))) continue;
    for (const [, typeName, names] of parsed) {
      const type = types.get(typeName);
      for (const [, field, length] of names.matchAll(/(\w+)(?:\[(\w+)\])?/g)) {
        const offset = roundUp(struct.bytes, type.alignment);
        struct.fields.push({ name: field, offset, type, isArray: length !== undefined });
        struct.bytes = offset + type.bytes * (length === undefined ? 1 : evaluate(length));
        struct.alignment = Math.max(struct.alignment, type.alignment);
      }
    }
    struct.bytes = roundUp(struct.bytes, struct.alignment);
    types.set(name, struct);
    found.push(struct);
  }
  return found;
}

const constant = ({ name, value }) => `export const ${name} = ${value};`;

/** The fields as indices into an array whose elements have `unit` bytes. */
function indices({ fields, bytes }, unit, prefix, sizeName) {
  const used = fields.filter(({ name }) => !name.startsWith('unused'));
  return [
    ...used.map(({ name, offset }) => ({ name: `${prefix}${upperCase(name)}`, value: offset / unit })),
    { name: sizeName, value: bytes / unit },
  ].map(constant);
}

function layout() {
  const chosen = Object.entries(CHOSEN).flatMap(([header, names]) =>
    constantsOf(read(header)).filter(({ group }) => names.split(' ').includes(group)),
  );
  const packets = [...structsOf(read('operations/packet.h')), ...structsOf(read('lease/retaken_leases.h'))];
  return [
    ...chosen.map(constant),
    ...packets.flatMap((struct) => {
      const prefix = `${upperCase(struct.name.replace('Packet', ''))}_`;
      return indices(struct, 8, prefix, `${prefix}NUMBERS`);
    }),
  ];
}

function controlBlock() {
  const text = read('lease/control_block.h');
  return [
    ...constantsOf(text).map(constant),
    ...structsOf(text).flatMap((struct) => indices(struct, 4, '', `${upperCase(struct.name)}_WORDS`)),
  ];
}

function describe({ name, bytes, fields }) {
  const typeOf = ({ kind, fields: nested }) =>
    nested ? kind : kind === 'span' || kind === 'address' ? 'Part' : 'Scalar';
  const members = fields.map(
    ({ name, type, isArray }) => `${name}?: ${isArray ? `ArrayLike<${typeOf(type)}>` : typeOf(type)}`,
  );
  const places = fields.map(({ name, offset, type, isArray }) => {
    const kind = type.fields ? type.kind : `'${type.kind}'`;
    return `['${name}', { offset: ${offset}, kind: ${kind}, stride: ${isArray ? type.bytes : 0} }]`;
  });
  return `export type ${name} = { ${members.join('; ')} };
export const ${name}: Struct<${name}> = { bytes: ${bytes}, fields: new Map([${places.join(', ')}]) };`;
}

function kernels() {
  const texts = KERNEL_HEADERS.map(read);
  const lists = read('kernels/ops/elements.h').match(/#define UVEC_INTEGER_TYPES.*#define UVEC_TYPES/s)[0];
  const codes = [...lists.matchAll(/X\((\w+),/g)].map(([, name], code) => `${name}: ${code}`);
  return [
    "import type { Part, Scalar, Struct } from '../struct.js';",
    `export const TYPE_CODES: Readonly<Record<string, number>> = { ${codes.join(', ')} };`,
    ...texts.flatMap(constantsOf).map(constant),
    ...texts.flatMap(structsOf).map(describe),
  ];
}

process.chdir(root);
mkdirSync('src/native/generated', { recursive: true });
for (const [name, make] of Object.entries({ layout, 'control-block': controlBlock, kernels })) {
  const path = `src/native/generated/${name}.ts`;
  const text = `// \`npm run generate\` writes this from the headers in native/, which describe each name.\n${make().join('\n')}\n`;
  if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
  if (process.argv.includes('--check')) fail(`${path} is out of date. Run \`npm run generate\`.`);
  writeFileSync(path, text);
}
