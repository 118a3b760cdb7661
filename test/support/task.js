// Runs a function, given as source text, with the kit. It is also a piscina task file.
import { runInThisContext } from 'node:vm';
import * as kit from './kit.js';

export default function task({ source, args }) {
  return runInThisContext(`(${source})`)(kit, args);
}
