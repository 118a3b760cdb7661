// Checked functions become one program, with a copy of a function for each call. It refuses what
// depends on the parameters, such as a store to a vector that is only read.
import type { Function as FunctionNode } from 'acorn';
import { MOST_REENTRIES } from '../../limits.js';
import { type Location, Refusal, refuse } from '../../refusal.js';
import type { FunctionText, Outside } from '../definition.js';
import type { Functions } from '../functions.js';
import type { Parameter, Program } from '../graph.js';
import { RECURSION, SPLIT_UP } from '../syntax.js';
import { type Listed, nameOf, type Path, remedyForUses } from '../uses.js';
import { lowerArguments, lowerCoordinates } from './arguments.js';
import { Arrays } from './arrays.js';
import { Builder } from './builder.js';
import { builtInsOf } from './built-ins.js';
import { lowerGlobal } from './globals.js';
import { Literals } from './literals.js';
import { type Callable, type Composite, isNode, namespace, type Operand, refuseAs } from './operands.js';
import { type Lowering, Scope } from './scope.js';
import { Body } from './statements.js';

class KernelLowering implements Lowering {
  readonly builder: Builder;
  readonly arrays: Arrays;
  readonly literals: Literals;
  readonly #functions: Functions;
  readonly #start: Location;
  readonly #builtIns: Map<string, Callable>;
  readonly #outside = new Map<Outside, Operand>();
  /** For each function, how many of its calls are being lowered. */
  readonly #entered = new Map<FunctionNode, number>();

  constructor(functions: Functions, assignedLiterals: Set<number>) {
    const { tree, locate } = functions.of(functions.each).checked;
    this.#functions = functions;
    this.#start = locate(tree.params[1] ?? tree);
    this.builder = new Builder(this.#start);
    this.arrays = new Arrays(this.builder);
    this.literals = new Literals(this.builder, assignedLiterals);
    this.#builtIns = builtInsOf(this.builder);
  }

  lower(parameters: readonly Parameter[], givesFloats: boolean): Program {
    const [{ builder, arrays, literals }, { each, helpers, rank, role }, at] = [this, this.#functions, this.#start];
    const third = namespace((name, where) => {
      const helper = helpers.get(name);
      if (helper) return this.#lowerOutside(helper, name, where);
      const remedy = role === 'map' ? 'List a function of your own in uses' : 'Add it to helpers';
      return this.#builtIns.get(name) ?? refuse(where, `there is no helper ${name}`, remedy);
    });
    const coordinates = lowerCoordinates(builder, parameters, role === 'map' ? 0 : rank);
    const given = lowerArguments(builder, arrays, parameters, at, role);
    const place = rank > 0 && role !== 'map' ? literals.make(coordinates) : coordinates[0];
    const args = role === 'map' ? [given, third, place] : [place, given, third];
    const value = this.#callableOf(each).call(
      args.map((value) => ({ value, at })),
      at,
    );
    if (role === 'map') this.#lowerResult(value, givesFloats);
    const blocks = builder.finish();
    arrays.finish(blocks.some(({ nodes }) => nodes.some(({ op }) => op === 'barrier')));
    return { parameters, blocks, rank };
  }

  #lowerResult(value: Operand, givesFloats: boolean): void {
    const [{ builder }, { checked }] = [this, this.#functions.of(this.#functions.each)];
    const [at, remedy] = [checked.locate(checked.tree.body), 'Return one number, bigint or boolean'];
    if (!isNode(value) || value.array) refuseAs('a number', value, at, remedy);
    if (value.op === 'constant' && value.value === undefined) refuse(at, 'the function returns nothing', remedy);
    builder.apply('result', value.isBig && givesFloats ? builder.apply('fromBig', value) : value);
  }

  closure(fn: FunctionNode, scope: Scope): Callable {
    return {
      op: 'callable',
      call: (args, at) => {
        const entered = this.#entered.get(fn) ?? 0;
        if (entered === MOST_REENTRIES) refuse(at, ...RECURSION);
        this.#entered.set(fn, entered + 1);
        const before = this.builder.at;
        const result = new Body(this, fn, scope).lower(args.map(({ value }) => value));
        this.builder.at = before;
        this.#entered.set(fn, entered);
        return result;
      },
    };
  }

  #callableOf(text: FunctionText): Callable {
    const { checked, listed } = this.#functions.of(text);
    const missing = (path: Path, at: Location): never =>
      refuse(
        at,
        `${nameOf(path)} is a variable from outside the function`,
        remedyForUses(listed, [path], this.#functions.roleOf(text)),
      );
    const outside = (name: string, at: Location): Operand =>
      listed.some(({ path }) => path[0] === name)
        ? this.#lowerPath(listed, [name], at, missing)
        : lowerGlobal(this.builder, name);
    return this.closure(checked.tree, new Scope(this.builder, { checked, outside }));
  }

  /** What is listed under a path, or else an object with the members that are listed. */
  #lowerPath(all: readonly Listed[], path: Path, at: Location, missing: (path: Path, at: Location) => never): Operand {
    const listed = all.filter((each) => path.every((name, level) => each.path[level] === name));
    const whole = listed.find((each) => each.path.length === path.length);
    if (whole) return this.#lowerOutside(whole.value, path.join('.'), at);
    if (listed.length === 0) missing(path, at);
    return namespace((name, where) => this.#lowerPath(listed, [...path, name], where, missing));
  }

  #lowerOutside(value: Outside, title: string, at: Location): Operand {
    if (!this.#outside.has(value)) this.#outside.set(value, this.#operandOf(value, title, at));
    return this.#outside.get(value) as Operand;
  }

  #operandOf(value: Outside, title: string, at: Location): Operand {
    switch (value.kind) {
      case 'constant':
        return this.builder.addAtStart({ op: 'constant', value: value.value });
      case 'function':
        return this.#callableOf(value);
      case 'builtIn':
        return this.#builtIns.get(value.name) as Callable;
      case 'math':
        return (lowerGlobal(this.builder, 'Math') as Composite).member(value.name, at).get();
      case 'array':
        return this.literals.makeConstant(
          value.elements.map((each, k) => this.#lowerOutside(each, `${title}[${k}]`, at)),
        );
      case 'object':
        // One of constants is like a literal, so that a variable may choose between the two.
        if ([...value.members.values()].every(({ kind }) => kind === 'constant'))
          return this.literals.makeConstant(
            [...value.members.values()].map((each) => this.#lowerOutside(each, title, at)),
            [...value.members.keys()],
          );
        return namespace((name, where) => {
          const member = value.members.get(name);
          if (member) return this.#lowerOutside(member, `${title}.${name}`, where);
          return refuse(where, `${title} has no member ${name}`, `Use one of ${[...value.members.keys()].join(', ')}`);
        });
      default:
        return refuse(
          at,
          `${title} is ${value.description}, which a kernel cannot take from outside`,
          `${this.#functions.role === 'map' ? 'Pass data as an input, or look values up with gather()' : 'Pass data as a vector in params'}. uses takes numbers, bigints, booleans, functions, and plain objects and arrays of those`,
        );
    }
  }
}

/**
 * Which literals have members that are assigned shows only as they are lowered, so it may take a second attempt. With
 * `givesFloats`, a bigint that the function of a `map` returns becomes a number.
 */
export function lower(functions: Functions, parameters: readonly Parameter[], givesFloats = false): Program {
  for (const assigned = new Set<number>(); ; ) {
    const [known, lowering] = [assigned.size, new KernelLowering(functions, assigned)];
    try {
      const program = lowering.lower(parameters, givesFloats);
      if (assigned.size === known) return program;
    } catch (error) {
      if (error instanceof RangeError && /stack/.test(error.message))
        refuse(lowering.builder.at, 'the functions and their statements are nested too deeply', SPLIT_UP);
      if (assigned.size === known || !(error instanceof Refusal)) throw error;
    }
  }
}
