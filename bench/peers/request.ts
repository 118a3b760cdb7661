// Requests to a program, as lines of JSON. It answers each with `{ result }` or `{ error }`.
import { createInterface } from 'node:readline';
import type { Program } from './program.js';

const PATIENCE_MS = 60_000;

/** A program that hangs is ended, so that the other contenders can go on. */
export async function request<Result>(program: Program, message: object, patienceMs = PATIENCE_MS): Promise<Result> {
  const timer = setTimeout(program.kill, patienceMs);
  const line = await program.ask(JSON.stringify(message)).finally(() => clearTimeout(timer));
  const { result, error } = JSON.parse(line);
  if (error !== undefined) throw new Error(error);
  return result;
}

/** The other end, as in python/answering.py. A request's `call` names the method that answers it. */
export async function answerRequests(server: object): Promise<never> {
  for await (const line of createInterface({ input: process.stdin })) {
    const { call, ...message } = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: await Reflect.get(server, call).call(server, message) }));
    } catch (error) {
      console.log(JSON.stringify({ error: error instanceof Error ? error.message : String(error) }));
    }
  }
  process.exit(0);
}
