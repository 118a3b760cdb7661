// Requests to a program, as lines of JSON. It answers each with `{ result }` or `{ error }`.
import type { Program } from './program.js';

const PATIENCE_MS = 60_000;

/** A program that hangs is ended, so that the other contenders can go on. */
export async function request<Result>(program: Program, message: object): Promise<Result> {
  const timer = setTimeout(program.kill, PATIENCE_MS);
  const line = await program.ask(JSON.stringify(message)).finally(() => clearTimeout(timer));
  const { result, error } = JSON.parse(line);
  if (error !== undefined) throw new Error(error);
  return result;
}
