// Having the function of a `map` or a `lazy` compiled, once for its text, its inputs' types and the values of its `uses`.
import type { ElementFunction, FunctionText, Outside, Precision } from '../compiler/compiler.js';
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { textOf, USES, UsesReader } from '../kernel/uses.js';
import type { ScalarType } from '../types/dtypes.js';
import type { Input } from './operands.js';

export interface FunctionOptions {
  readonly dtype: ScalarType | undefined;
  readonly precision: unknown;
  readonly uses: unknown;
  /** For messages. A `lazy` is never rounded to 16 bits unless it is asked to be. */
  readonly call: 'map' | 'lazy';
}

type Parameter = Pick<Input, 'kind' | 'layout'>;

const TITLE = 'the function';

/** A function as it has been compiled, and all that went into that beside its text. */
interface Compiled {
  readonly fn: ElementFunction;
  readonly key: readonly unknown[];
}

/** By their text, which includes the values of `uses`. The oldest comes first. */
const compiled = new Map<string, Compiled[]>();
const [MOST_TEXTS, MOST_FOR_ONE_TEXT] = [512, 64];

/** The float type that NumPy would promote these to, if it would promote them to one. */
export function promotedFloat(dtypes: readonly string[]): ScalarType | undefined {
  const floats = new Set(dtypes.filter((dtype) => dtype.includes('float')));
  if (floats.size === 0) return undefined;
  if (dtypes.some((dtype) => /64|int32/.test(dtype))) return 'float64';
  return floats.size > 1 || dtypes.some((dtype) => dtype.endsWith('int16'))
    ? 'float32'
    : ([...floats][0] as ScalarType);
}

/** A text that is equal for equal values, and only for those. */
function keyOf(value: Outside, seen: Map<Outside, number>): string {
  if (value.kind === 'constant')
    return Object.is(value.value, -0) ? '-0' : `${value.value}${typeof value.value === 'bigint' ? 'n' : ''}`;
  if (seen.has(value)) return `#${seen.get(value)}`;
  seen.set(value, seen.size);
  const list = (values: Iterable<Outside>): string => Array.from(values, (each) => keyOf(each, seen)).join();
  if (value.kind === 'array') return `[${list(value.elements)}]`;
  if (value.kind === 'object') return `{${JSON.stringify([...value.members.keys()])}${list(value.members.values())}}`;
  if (value.kind !== 'function') return JSON.stringify(value);
  return `(${JSON.stringify([value.text, value.uses?.text])}${list(value.uses?.values ?? [])})`;
}

function compile(
  text: FunctionText,
  names: readonly string[],
  inputs: readonly Parameter[],
  options: FunctionOptions,
): ElementFunction {
  const { dtype, call } = options;
  const promoted =
    promotedFloat(inputs.flatMap(({ kind, layout }) => (kind === 'constant' ? [] : layout.name))) ?? 'float64';
  const precision = options.precision ?? (promoted === 'float64' || dtype === 'float64' ? undefined : 'float32');
  const results = {
    number: dtype ?? (call === 'lazy' && promoted.endsWith('16') ? 'float32' : promoted),
    bigint: dtype ?? (inputs.some(({ layout }) => layout.name === 'uint64') ? 'uint64' : 'int64'),
    boolean: dtype ?? 'uint8',
  };
  const parameters = inputs.map(({ kind, layout }, at) => ({
    ...{ name: names[at], dtype: layout.dtype },
    isLiteral: kind === 'constant' && layout.name === 'float64',
  }));
  const compiler = loadCompiler();
  try {
    return new compiler.ElementFunction({
      text,
      inputs: parameters,
      precision: precision as Precision | undefined,
      results,
    });
  } catch (error) {
    throw error instanceof compiler.Refusal ? fail('COMPILE', `${call}, ${error.message}`) : error;
  }
}

/** `fn` is a function, or the text of one of the library's own. Throws COMPILE for what is outside the language. */
export function functionFor(
  fn: object | string,
  names: readonly string[],
  inputs: readonly Parameter[],
  options: FunctionOptions,
): ElementFunction {
  const { dtype, precision, uses, call } = options;
  if (precision !== undefined && precision !== 'float64' && precision !== 'float32')
    fail('ARGUMENT', `precision must be 'float64' or 'float32', not ${show(precision)}.`);
  const hasUses = typeof fn !== 'string' && (uses !== undefined || USES in fn);
  const read = hasUses ? new UsesReader().function(fn, TITLE, uses) : undefined;
  const text = read ? keyOf(read, new Map()) : typeof fn === 'string' ? fn : textOf(fn);
  const key: unknown[] = [call, dtype, precision, hasUses];
  for (let at = 0; at < inputs.length; at++) key.push(names[at], inputs[at].layout, inputs[at].kind === 'constant');
  const known = compiled.get(text) ?? [];
  for (const each of known)
    if (each.key.length === key.length && each.key.every((part, at) => part === key[at])) return each.fn;
  const made = compile(read ?? { kind: 'function', title: TITLE, text }, names, inputs, options);
  if (known.push({ fn: made, key }) > MOST_FOR_ONE_TEXT) known.shift();
  if (compiled.set(text, known).size > MOST_TEXTS) compiled.delete(compiled.keys().next().value as string);
  return made;
}
