// Which syntax and which global names belong to the language, and what to say of the rest.
import type { AnyNode, Function as FunctionNode, Identifier, Literal } from 'acorn';
import type { ElementType } from '../ir/ir.js';

export const ARRAY_CLASSES: ReadonlyMap<string, ElementType> = new Map([
  ['Int8Array', 'int8'],
  ['Uint8Array', 'uint8'],
  ['Uint8ClampedArray', 'clamped'],
  ['Int16Array', 'int16'],
  ['Uint16Array', 'uint16'],
  ['Int32Array', 'int32'],
  ['Uint32Array', 'uint32'],
  ['BigInt64Array', 'int64'],
  ['BigUint64Array', 'uint64'],
  ['Float32Array', 'float32'],
  ['Float64Array', 'float64'],
]);

export const GLOBALS: ReadonlySet<string> = new Set([
  ...['undefined', 'NaN', 'Infinity', 'Math', 'Number', 'BigInt', 'Atomics'],
  ...ARRAY_CLASSES.keys(),
]);

/** As Istanbul, and so nyc and Jest, name their counters. */
export const COVERAGE_COUNTER = /^_*cov_\w+$|^__coverage__$/;

export const SPLIT_UP = 'Keep parts of an expression in variables, and turn a chain of else if into a switch';
export const USE_LOCAL_ARRAY =
  'Use an array literal, or a typed array of a constant length such as new Float32Array(4)';

type Objection = readonly [problem: string, remedy: string];

export const RECURSION: Objection = [
  'a function of a kernel cannot call itself',
  'Write a loop, with a local array as its stack if it needs one',
];

/** For the names from outside that `uses` is no remedy for. */
export function remedyForName(name: string): string | undefined {
  if (name === 'isNaN' || name === 'isFinite') return `Write Number.${name}`;
  if (/^_+pow\d*$/.test(name))
    return "A bundler has rewritten ** for an old target. Write Math.pow(a, b), or set its target to 'es2016' or later";
  if (name === 'console') return 'Only console.log(…) can be called, for debugging';
  if (name === 'arguments') return 'Name each parameter';
  if (name === 'Boolean') return 'Write !!value';
  if (name === 'parseInt') return 'Write Math.trunc(value)';
  if (['Array', 'Object', 'Map', 'Set'].includes(name)) return USE_LOCAL_ARRAY;
  if (['Date', 'JSON', 'String', 'process', 'performance', 'globalThis'].includes(name))
    return 'Pass a number in params';
  return undefined;
}

export const isFunction = (node: AnyNode): node is AnyNode & FunctionNode => /^(Arrow)?Function/.test(node.type);

/** To keep a function's name, esbuild writes `__name(fn, "name")`, under any name once minified. This leaves `fn`. */
export function unwrapName(node: AnyNode): void {
  if (node.type !== 'CallExpression' || node.callee.type !== 'Identifier' || node.arguments.length !== 2) return;
  const [fn, name] = node.arguments;
  if (name.type !== 'Literal' || typeof name.value !== 'string') return;
  // A declared function is named in a statement of its own, whose value nothing uses.
  const isDeclared = fn.type === 'Identifier' && (/^_+name\d*$/.test(node.callee.name) || node.callee.name.length <= 2);
  if (isFunction(fn) || isDeclared) Object.assign(node, { callee: undefined, arguments: undefined }, fn);
}

/** Compiled code leaves these out. Where they may have an effect, the function itself runs. */
export function isForDebugging(node: AnyNode): boolean {
  if (node.type !== 'CallExpression' || node.callee.type !== 'MemberExpression')
    return node.type === 'DebuggerStatement';
  const { object, property, computed } = node.callee;
  return !computed && (object as Identifier).name === 'console' && (property as Identifier).name === 'log';
}

const ALLOWED = new Set([
  ...'Block Debugger Empty Expression If Switch For While DoWhile ForOf Labeled Break Continue Return'
    .split(' ')
    .map((kind) => `${kind}Statement`),
  ...'Assignment Update Logical Conditional Sequence Member Call Object Function ArrowFunction'
    .split(' ')
    .map((kind) => `${kind}Expression`),
  ...['Identifier', 'SwitchCase', 'VariableDeclarator', 'ObjectPattern', 'ArrayPattern'],
]);

const ALLOCATION: Objection = ['a kernel can only make typed arrays with new', USE_LOCAL_ARRAY];
const STRING: Objection = ['a kernel has no strings', 'Use numbers'];
const EXCEPTION: Objection = ['a kernel has no exceptions', 'Note the failure in a vector, and return'];
const SPREAD: Objection = ['a kernel cannot spread or gather values', 'Name each of them'];

const OBJECTIONS: Partial<Record<AnyNode['type'], Objection>> = {
  TemplateLiteral: STRING,
  TaggedTemplateExpression: STRING,
  ThrowStatement: EXCEPTION,
  TryStatement: EXCEPTION,
  ForInStatement: ['a kernel has no for…in', 'Count with for (let k = 0; k < x.length; k++)'],
  SpreadElement: SPREAD,
  RestElement: SPREAD,
  AssignmentPattern: ['a kernel has no default values', 'Write value ?? fallback in the body'],
  ChainExpression: ['a kernel has no optional chaining', 'Leave out the ?.'],
  ThisExpression: ['a kernel has no this', 'Pass the value in params'],
};

const NOT_IN_LANGUAGE = 'Use what the documentation lists for each, or write the kernel as CUDA source';

function objectionToLiteral(node: Literal, parent: AnyNode): Objection | undefined {
  if (['number', 'bigint', 'boolean'].includes(typeof node.value)) return undefined;
  if (node.raw === 'null') {
    // Compilers for older targets turn `??` into comparisons with null.
    const isCompared = parent.type === 'BinaryExpression' && /^[=!]==?$/.test(parent.operator);
    return isCompared ? undefined : ['a kernel has no null', 'Use undefined or NaN'];
  }
  const isName = parent.type === 'MemberExpression' && parent.property === node;
  const isDirective = parent.type === 'ExpressionStatement' && parent.directive !== undefined;
  return typeof node.value === 'string' && (isName || isDirective) ? undefined : STRING;
}

/** Why a node is outside the language, if it is. */
export function objectionTo(node: AnyNode, parent: AnyNode): Objection | undefined {
  const unlessOneOf = (word: string, refused: readonly string[], remedy = NOT_IN_LANGUAGE): Objection | undefined =>
    refused.includes(word) ? [`a kernel has no ${word}`, remedy] : undefined;
  switch (node.type) {
    case 'Literal':
      return objectionToLiteral(node, parent);
    case 'UnaryExpression':
      return unlessOneOf(node.operator, ['delete']) ?? unlessOneOf(node.operator, ['typeof'], 'Compare with undefined');
    case 'BinaryExpression':
      return unlessOneOf(node.operator, ['in', 'instanceof']);
    case 'VariableDeclaration':
      return unlessOneOf(node.kind, ['using'], 'Use const');
    case 'Property':
      if (node.kind !== 'init') return ['a kernel has no getters or setters', 'Write a function'];
      return node.computed ? ['the name of a member must be written out', 'Leave out the brackets'] : undefined;
    case 'FunctionDeclaration':
      return parent.type === 'BlockStatement' ? undefined : ['a function must be declared in a block', 'Add braces'];
    case 'NewExpression':
      return node.callee.type === 'Identifier' && ARRAY_CLASSES.has(node.callee.name) ? undefined : ALLOCATION;
    case 'ArrayExpression':
      return node.elements.includes(null) ? ['an array has a hole', 'Write undefined there'] : undefined;
    default:
      if (ALLOWED.has(node.type)) return undefined;
      return OBJECTIONS[node.type] ?? ['this is outside the language of kernels', NOT_IN_LANGUAGE];
  }
}
