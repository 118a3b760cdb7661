// Which syntax and which global names belong to the language, and what to say of the rest.
import type { AnyNode, Identifier, Literal } from 'acorn';
import type { ElementType } from '../ir/ir.js';

export const ARRAY_CLASSES: ReadonlyMap<string, ElementType> = new Map([
  ['Int8Array', 'int8'],
  ['Uint8Array', 'uint8'],
  ['Uint8ClampedArray', 'clamped'],
  ['Int16Array', 'int16'],
  ['Uint16Array', 'uint16'],
  ['Int32Array', 'int32'],
  ['Uint32Array', 'uint32'],
  ['Float32Array', 'float32'],
  ['Float64Array', 'float64'],
]);

export const GLOBALS: ReadonlySet<string> = new Set([
  ...['undefined', 'NaN', 'Infinity', 'Math', 'Number', 'Atomics'],
  ...ARRAY_CLASSES.keys(),
]);

/** As Istanbul, and so nyc and Jest, name their counters. */
export const COVERAGE_COUNTER = /^_*cov_\w+$|^__coverage__$/;

export const NO_BIGINTS = 'Use numbers, or two 32-bit halves; for 64-bit integers write CUDA source';
export const SPLIT_UP = 'Keep parts of an expression in variables, and turn a chain of else if into a switch';
export const USE_LOCAL_ARRAY = 'Use variables, or a typed array of a constant length such as new Float32Array(4)';

export function remedyForName(name: string): string {
  if (name === 'isNaN' || name === 'isFinite') return `Write Number.${name}`;
  if (/^_+pow\d*$/.test(name))
    return "A bundler has rewritten ** for an old target. Write Math.pow(a, b), or set its target to 'es2016' or later";
  if (name === 'console') return 'Only console.log(…) can be called, for debugging';
  if (name.startsWith('Big')) return NO_BIGINTS;
  if (['Array', 'Object', 'Map', 'Set'].includes(name)) return USE_LOCAL_ARRAY;
  return (
    'Pass a value in params, or declare a constant inside the function. ' +
    'List a function in helpers, and take it from the third parameter of each; a helper calls no other helper'
  );
}

/** Compiled code leaves these out. Where they may have an effect, the function itself runs. */
export function isForDebugging(node: AnyNode): boolean {
  if (node.type !== 'CallExpression' || node.callee.type !== 'MemberExpression')
    return node.type === 'DebuggerStatement';
  const { object, property, computed } = node.callee;
  return !computed && (object as Identifier).name === 'console' && (property as Identifier).name === 'log';
}

const ALLOWED = new Set([
  ...'Block Debugger Empty Expression If Switch For While DoWhile Labeled Break Continue Return'
    .split(' ')
    .map((kind) => `${kind}Statement`),
  ...'Assignment Update Logical Conditional Sequence Member Call'.split(' ').map((kind) => `${kind}Expression`),
  ...['Identifier', 'SwitchCase', 'VariableDeclarator', 'ObjectPattern'],
]);

type Objection = readonly [problem: string, remedy: string];

const INNER_FUNCTION: Objection = [
  'a kernel has no inner functions',
  'List the function in helpers, and call it from each. Inside a helper, write it out',
];
const ALLOCATION: Objection = ['a GPU cannot allocate objects or arrays', USE_LOCAL_ARRAY];
const STRING: Objection = ['a kernel has no strings', 'Use numbers'];
const EXCEPTION: Objection = ['a kernel has no exceptions', 'Note the failure in a vector, and return'];
const ITERATION: Objection = ['a kernel has no iterators', 'Count with for (let k = 0; k < x.length; k++)'];
const SPREAD: Objection = ['a kernel cannot spread or gather values', 'Name each of them'];

const OBJECTIONS: Partial<Record<AnyNode['type'], Objection>> = {
  FunctionDeclaration: INNER_FUNCTION,
  FunctionExpression: INNER_FUNCTION,
  ArrowFunctionExpression: INNER_FUNCTION,
  ObjectExpression: ALLOCATION,
  TemplateLiteral: STRING,
  TaggedTemplateExpression: STRING,
  ThrowStatement: EXCEPTION,
  TryStatement: EXCEPTION,
  ForOfStatement: ITERATION,
  ForInStatement: ITERATION,
  SpreadElement: SPREAD,
  RestElement: SPREAD,
  ArrayPattern: ['a kernel cannot take arrays apart', 'Assign each variable by itself'],
  AssignmentPattern: ['a kernel has no default values', 'Write value ?? fallback in the body'],
  ChainExpression: ['a kernel has no optional chaining', 'Leave out the ?.'],
  ThisExpression: ['a kernel has no this', 'Pass the value in params'],
};

const NOT_IN_LANGUAGE = 'Use what the documentation lists for each, or write the kernel as CUDA source';

function objectionToLiteral(node: Literal, parent: AnyNode): Objection | undefined {
  if (node.bigint !== undefined) return ['a kernel has no bigints', NO_BIGINTS];
  if (typeof node.value === 'number' || typeof node.value === 'boolean') return undefined;
  if (node.raw === 'null') {
    // Compilers for older targets turn `??` into comparisons with null.
    const isCompared = parent.type === 'BinaryExpression' && /^[=!]==?$/.test(parent.operator);
    return isCompared ? undefined : ['a kernel has no null', 'Use undefined or NaN'];
  }
  const isName = parent.type === 'Property' || (parent.type === 'MemberExpression' && parent.property === node);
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
      return node.computed ? ['the name of a member must be written out', 'Leave out the brackets'] : undefined;
    case 'NewExpression':
      if (node.callee.type === 'Identifier' && node.callee.name.startsWith('Big'))
        return ['a kernel has no bigints', NO_BIGINTS];
      return node.callee.type === 'Identifier' && ARRAY_CLASSES.has(node.callee.name) ? undefined : ALLOCATION;
    case 'ArrayExpression':
      return parent.type === 'NewExpression' && !node.elements.includes(null) ? undefined : ALLOCATION;
    default:
      if (ALLOWED.has(node.type)) return undefined;
      return OBJECTIONS[node.type] ?? ['this is outside the language of kernels', NOT_IN_LANGUAGE];
  }
}
