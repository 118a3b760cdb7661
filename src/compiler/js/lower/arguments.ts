// The second parameter of `each`: vectors, numbers, and the members of structs.
import type { ArrayType, DType } from '../../../types/descriptors.js';
import { bytesOf, type ElementType } from '../../ir/ir.js';
import { type Location, refuse } from '../../refusal.js';
import type { Parameter, Place } from '../graph.js';
import { NO_BIGINTS } from '../syntax.js';
import type { Builder } from './builder.js';
import type { Namespace, Operand } from './operands.js';

function checkSupported(dtype: DType, name: string, at: Location): void {
  if (dtype === 'int64' || dtype === 'uint64')
    refuse(at, `${name} is ${dtype}, and a kernel has no bigints`, NO_BIGINTS);
  if (typeof dtype !== 'string' && (dtype.kind === 'pointer' || dtype.kind === 'span'))
    refuse(at, `${name} is a ${dtype.kind}, whose bounds cannot be trusted`, 'Pass a vector, or write CUDA source');
}

/** Each member is lowered once, at its first use. */
function namespace(find: Namespace['member']): Namespace {
  const known = new Map<string, Operand>();
  return {
    op: 'namespace',
    member(name, at) {
      if (!known.has(name)) known.set(name, find(name, at));
      return known.get(name) as Operand;
    },
  };
}

function lowerValue(builder: Builder, dtype: DType, place: Place, title: string, at: Location): Operand {
  checkSupported(dtype, title, at);
  const further = (bytes: number): Place => ({ ...place, offset: place.offset + bytes });
  if (typeof dtype === 'string') return builder.addAtStart({ op: 'argument', place, element: dtype as ElementType });
  if (dtype.kind === 'struct') {
    return namespace((name, where) => {
      if (!Object.hasOwn(dtype.members, name))
        refuse(where, `${title} has no member ${name}`, `Use one of ${Object.keys(dtype.members).join(', ')}`);
      return lowerValue(builder, dtype.members[name], further(dtype.offsets[name]), `${title}.${name}`, where);
    });
  }
  const { of, length } = dtype as ArrayType;
  checkSupported(of, `an element of ${title}`, at);
  if (typeof of === 'string') {
    const element = of as ElementType;
    return builder.addAtStart({ op: 'argument', place, element }, { space: 'param', element, writable: false, length });
  }
  return namespace((name, where) => {
    if (name === 'length') return builder.addAtStart({ op: 'constant', value: length });
    if (!/^(0|[1-9]\d*)$/.test(name) || Number(name) >= length)
      refuse(where, `${title} has no element ${name}`, `Use an index below ${length}`);
    return lowerValue(builder, of, further(Number(name) * of.size), `${title}[${name}]`, where);
  });
}

function lowerVector(builder: Builder, { dtype, access }: Parameter, place: Place): Operand {
  const stored = dtype as ElementType;
  const element = stored.includes('float') && bytesOf(stored) === 2 ? 'uint16' : stored;
  return builder.addAtStart(
    { op: 'argument', place, element },
    { space: 'global', element, writable: access === 'write' },
  );
}

/** Refuses a parameter that no function could use, whether this one does or not. */
export function lowerArguments(builder: Builder, parameters: readonly Parameter[], start: Location): Namespace {
  for (const { name, dtype, access } of parameters) {
    if (access !== 'value' && typeof dtype !== 'string')
      refuse(start, `${name} is a vector of records`, 'Pass a vector for each member, or reinterpret() it as numbers');
    checkSupported(dtype, name, start);
  }
  return namespace((name, at) => {
    const index = parameters.findIndex((parameter) => parameter.name === name);
    if (index < 0) refuse(at, `there is no parameter ${name}`, 'Add it to params');
    const [parameter, place] = [parameters[index], { parameter: index, offset: 0 }];
    return parameter.access === 'value'
      ? lowerValue(builder, parameter.dtype, place, name, at)
      : lowerVector(builder, parameter, place);
  });
}
