// The first two parameters of `each`: the call's place, and the vectors, numbers and structs.
import type { ArrayType, DType } from '../../../types/descriptors.js';
import { type Location, refuse } from '../../refusal.js';
import type { Role } from '../definition.js';
import type { Node, Parameter, Place } from '../graph.js';
import type { Arrays } from './arrays.js';
import type { Builder } from './builder.js';
import { type Composite, namespace, type Operand } from './operands.js';
import { checkMember, checkSupported, Records, vectorOf } from './records.js';

function lowerValue(builder: Builder, dtype: DType, place: Place, title: string, at: Location): Operand {
  checkSupported(dtype, title, at);
  const further = (bytes: number): Place => ({ ...place, offset: place.offset + bytes });
  if (typeof dtype === 'string') return builder.addAtStart({ op: 'argument', place, element: dtype });
  if (dtype.kind === 'struct') {
    return namespace((name, where) => {
      checkMember(dtype, name, title, where);
      return lowerValue(builder, dtype.members[name], further(dtype.offsets[name]), `${title}.${name}`, where);
    });
  }
  const { of: element, length } = dtype as ArrayType;
  checkSupported(element, `an element of ${title}`, at);
  if (typeof element === 'string')
    return builder.addAtStart({ op: 'argument', place, element }, { space: 'param', element, writable: false, length });
  return namespace((name, where) => {
    if (name === 'length') return builder.addAtStart({ op: 'constant', value: length });
    if (!/^(0|[1-9]\d*)$/.test(name) || Number(name) >= length)
      refuse(where, `${title} has no element ${name}`, `Use an index below ${length}`);
    return lowerValue(builder, element, further(Number(name) * element.size), `${title}[${name}]`, where);
  }, length);
}

/** Refuses a parameter that no function could use, whether this one does or not. */
export function lowerArguments(
  builder: Builder,
  arrays: Arrays,
  parameters: readonly Parameter[],
  start: Location,
  role: Role,
): Composite {
  for (const { name, dtype } of parameters) checkSupported(dtype, name, start);
  return namespace((name, at) => {
    const index = parameters.findIndex((parameter) => parameter.name === name);
    if (index < 0 && role === 'map') refuse(at, `there is no input ${name}`, 'Add it to the inputs');
    if (index < 0) refuse(at, `there is no parameter ${name}`, 'Add it to params');
    const [parameter, place] = [parameters[index], { parameter: index, offset: 0 }];
    const { access, dtype, isLiteral } = parameter;
    if (isLiteral) return builder.addAtStart({ op: 'argument', place, element: 'float64', isLiteral });
    if (access === 'value') return lowerValue(builder, dtype, place, name, at);
    if (typeof dtype === 'string') return vectorOf(builder, place, dtype, { writable: access === 'write' });
    return new Records(builder, arrays, parameter, place).all;
  });
}

/** The call's place along each axis of `threads`. The last parameters are the sizes of all axes but the first. */
export function lowerCoordinates(builder: Builder, parameters: readonly Parameter[], rank: number): Node[] {
  const coordinates = [builder.apply('index')];
  for (let axis = 1; axis < rank; axis++) {
    const place = { parameter: parameters.length - axis, offset: 0 };
    const [rest, size] = [coordinates[0], builder.addAtStart({ op: 'argument', place, element: 'uint32' })];
    coordinates.splice(0, 1, builder.apply('floor', builder.apply('/', rest, size)), builder.apply('%', rest, size));
  }
  return coordinates;
}
