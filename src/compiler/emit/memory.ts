// Loads, stores and atomics. Each is guarded by a comparison of the very register that its address is made from, and
// no inferred type ever removes that guard. This is why no kernel can fault.
import { integers, isWithin, typeOfElement, type ValueType } from '../infer/value-type.js';
import { type ArrayInfo, bytesOf, type ElementType, type NodeOf, type Place } from '../ir.js';
import { type Assembly, type Flag, literal, type RegisterType } from './assembly.js';
import { fromHalf } from './bits.js';
import { asFloat, asInteger, constantValue, isFloat, isNotANumber, newValue, type Value } from './values.js';

export interface ArrayValue {
  readonly info: ArrayInfo;
  readonly address: string;
  /** The length is held in an `s32` or an `s64` register. */
  readonly length: Value;
}

interface Element {
  readonly address: string;
  readonly isInBounds: Flag;
}

/** Up to this length an array is cleared element by element, which lets the driver keep it in registers. */
const LONGEST_UNROLLED = 64;

const isHalf = (element: ElementType): boolean => element.endsWith('float16');

function storedAs(element: ElementType): string {
  const kind = element.startsWith('int') ? 's' : element.startsWith('float') && !isHalf(element) ? 'f' : 'u';
  return `${kind}${8 * bytesOf(element)}`;
}

function heldIn(element: ElementType): RegisterType {
  return bytesOf(element) < 4 ? 's32' : (storedAs(element) as RegisterType);
}

function locate(code: Assembly, { info, address, length }: ArrayValue, index: Value): Element {
  const width = length.held === 's64' || index.held === 's64' ? 's64' : 's32';
  const position = asInteger(code, index, width);
  // A negative index is larger than any length when it is read as unsigned.
  const flags = [code.compare('lt', width === 's64' ? 'u64' : 'u32', position, asInteger(code, length, width))];
  if (isFloat(index.held)) {
    const back = code.compute('f64', `cvt.rn.f64.${width}`, position);
    flags.push(code.compare('eq', 'f64', back, asFloat(code, index, 'f64')));
  }
  const opcode = width === 's64' ? 'mad.lo.s64' : 'mad.wide.u32';
  return {
    address: code.compute('s64', opcode, position, bytesOf(info.element), address),
    isInBounds: code.and(...flags, code.not(code.or(index.nan, index.isBoolean))),
  };
}

/** Locates the first element of a `run` node. The values are the sums that its index is made of. */
export function locateRun(
  code: Assembly,
  array: ArrayValue,
  [first, ...inner]: readonly Value[],
  span: number,
): Element {
  // With whole terms that are small, the outermost sum is exact too wherever it is in bounds.
  const isExact = first.type.isWhole && inner.every(({ type }) => type.isWhole && isWithin(type, -(2 ** 52), 2 ** 52));
  const { address, isInBounds } = locate(code, array, first);
  const [position, length] = [first, array.length].map((value) => asInteger(code, value, 's64'));
  const endsInBounds = code.compare('lt', 's64', code.compute('s64', 'add.s64', position, span), length);
  return { address, isInBounds: code.and(isExact, isInBounds, endsInBounds) };
}

function loaded(code: Assembly, element: ElementType, register: string, type: ValueType, isMissing: Flag): Value {
  const flags = { nan: isMissing, isUndefined: isMissing };
  if (!isHalf(element)) return newValue(type, heldIn(element), register, flags);
  const { operand } = fromHalf(code, element === 'bfloat16', register);
  return newValue(type, 'f32', code.select('f32', isMissing, literal('f32', NaN), operand), flags);
}

export function addressOf({ parameter, offset }: Place): string {
  return `[argument${parameter}+${offset}]`;
}

/** Only for an address that is known to be in bounds. */
function loadUnguarded(code: Assembly, space: ArrayInfo['space'], element: ElementType, address: string): Value {
  const register = code.compute(heldIn(element), `ld.${space}.${storedAs(element)}`, address);
  return loaded(code, element, register, typeOfElement(element), false);
}

export function loadArgument(code: Assembly, place: Place, element: ElementType): Value {
  return loadUnguarded(code, 'param', element, addressOf(place));
}

function fixedArray(info: ArrayInfo, address: string): ArrayValue {
  const length = info.length as number;
  return { info, address, length: constantValue(integers(length, length), length) };
}

/** `count` is the type of a vector's length. */
export function arrayArgument(code: Assembly, info: ArrayInfo, place: Place, count: ValueType): ArrayValue {
  if (info.space === 'param') {
    const start = code.compute('s64', 'mov.u64', `argument${place.parameter}`);
    return fixedArray(info, code.compute('s64', 'add.s64', start, place.offset));
  }
  const held = count.max < 2 ** 31 ? 's32' : 's64';
  return {
    info,
    address: code.compute('s64', 'cvta.to.global.u64', code.compute('s64', 'ld.param.u64', addressOf(place))),
    length: newValue(count, held, code.compute(held, `ld.param.${held}`, addressOf({ ...place, offset: 8 }))),
  };
}

/** Clears the local variable of that name. */
export function localArray(code: Assembly, info: ArrayInfo, name: string): ArrayValue {
  const array = fixedArray(info, code.compute('s64', 'mov.u64', name));
  const { element, length = 0 } = info;
  const clear = (at: string): void =>
    code.effect(`st.local.${storedAs(element)} [${at}], ${literal(heldIn(element), 0)}`);
  if (length <= LONGEST_UNROLLED) {
    for (let index = 0; index < length; index++) clear(`${array.address}+${index * bytesOf(element)}`);
    return array;
  }
  const [index, again] = [code.copy('s32', '0'), code.newLabel()];
  code.place(again);
  clear(code.compute('s64', 'mad.wide.u32', index, bytesOf(element), array.address));
  code.set(index, `add.s32 ${index}, ${index}, 1`);
  code.effect(`bra ${again}`, code.compare('lt', 's32', index, length));
  return array;
}

export function load(code: Assembly, array: ArrayValue, index: Value, type: ValueType): Value {
  const { space, element } = array.info;
  const { address, isInBounds } = locate(code, array, index);
  const held = heldIn(element);
  const register = code.copy(held, literal(held, NaN));
  code.set(register, `ld.${space}.${storedAs(element)} ${register}, [${address}]`, isInBounds);
  return loaded(code, element, register, type, code.not(isInBounds));
}

export function loadFromRun(code: Assembly, { info }: ArrayValue, address: string, offset: number): Value {
  return loadUnguarded(code, info.space, info.element, `[${address}+${offset * bytesOf(info.element)}]`);
}

/** Has the element brought into the cache, if there is one. */
export function prefetch(code: Assembly, vector: ArrayValue, index: Value): void {
  const { address, isInBounds } = locate(code, vector, index);
  code.effect(`prefetch.global.L2 [${address}]`, isInBounds);
}

/** `operand` has been converted for the element, and only its low bits are stored. */
export function store(code: Assembly, array: ArrayValue, index: Value, operand: string): void {
  const { space, element } = array.info;
  const { address, isInBounds } = locate(code, array, index);
  code.effect(`st.${space}.${storedAs(element)} [${address}], ${code.copy(heldIn(element), operand)}`, isInBounds);
}

/** As a `Uint8ClampedArray` stores it. PTX's `max` drops a NaN. */
export function clamped(code: Assembly, value: Value): string {
  const positive = code.compute('f64', 'max.f64', asFloat(code, value, 'f64'), literal('f64', 0));
  return code.compute('s32', 'cvt.rni.s32.f64', code.compute('f64', 'min.f64', positive, literal('f64', 255)));
}

/** Unlike brackets, `Atomics` turns its index into a whole number, and NaN into 0. */
function atomicIndex(code: Assembly, index: Value): Value {
  const held = isFloat(index.held) || index.held === 's64' ? 's64' : index.held === 'u32' ? 'u32' : 's32';
  const position = code.select(held, isNotANumber(code, index), '0', asInteger(code, index, held));
  return newValue(
    integers(-Infinity, Infinity),
    held,
    position === index.operand ? code.copy(held, position) : position,
  );
}

/** The operands have been through ToInt32. From sm_70 on, `membar.gl` is `fence.sc.gpu`, which older targets lack. */
export function atomic(
  code: Assembly,
  { name, hasFenceBefore, hasFenceAfter }: NodeOf<'atomic'>,
  vector: ArrayValue,
  index: Value,
  operands: string[],
): Value {
  const { element } = vector.info;
  const { address, isInBounds } = locate(code, vector, atomicIndex(code, index));
  const opcode = { add: 'add.u32', sub: 'add.u32', exchange: 'exch.b32', compareExchange: 'cas.b32' }[name as string];
  const values = name === 'sub' ? [code.compute('s32', 'neg.s32', operands[0])] : operands;
  const before = code.copy('s32', '0');
  if (hasFenceBefore) code.effect('membar.gl');
  code.effect(`atom.global.${opcode ?? `${name}.b32`} ${before}, [${address}], ${values.join(', ')}`, isInBounds);
  if (hasFenceAfter) code.effect('membar.gl');
  return newValue(typeOfElement(element), heldIn(element), before);
}
