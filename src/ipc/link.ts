// A borrower's connection: requests and their replies, and the memory that the publisher has sent.
import { isObject } from '../errors/checks.js';
import { fail, UVecError } from '../errors/error.js';
import { native, newWatchKey } from '../native/calls.js';
import { now } from '../native/clock.js';
import { delay, pause, type Steps, type Wait } from '../wait/steps.js';
import { Channel, type ChannelOwner } from './channel.js';
import { fromWireDevice, MOST_REPLY_BYTES, type Reply, type Request, VERSION } from './protocol.js';

/** The publisher keeps a request's timeout. This much later, a publisher that has not answered is taken to be stuck. */
const GRACE_MS = 5000;
/** A reply that needs no waiting comes within this time, and polling for it is quicker than being woken. */
const POLL_MS = 0.05;
/** Calls are bounded, so that their replies do not reach the limit on what a client leaves unread. */
const MOST_CALLS = 2048;

export class Link implements ChannelOwner {
  readonly mostBytes = MOST_REPLY_BYTES + 1024;
  /** The publisher sends the rest of a long message only when this end reads, which it may not do for long. */
  readonly patienceMs = Infinity;
  readonly #path: string;
  readonly #channel: Channel;
  readonly #waiting = new Map<number, (reply?: Reply) => void>();
  /** The addon's key for each memory. */
  readonly #imports = new Map<number, number>();
  #lastId = 0;
  #refusal = '';

  private constructor(path: string, key: number) {
    this.#path = path;
    this.#channel = new Channel(key, this);
  }

  static *to(path: string, wait: Wait): Steps<Link> {
    const key = newWatchKey();
    while (!native.ipc.connect(key, path)) {
      if (wait.remainingMs() === 0)
        fail('TIMEOUT', `the publisher at ${path} accepted no connection within ${wait.timeoutMs} ms.`);
      yield* delay(wait, 1);
    }
    const link = new Link(path, key);
    try {
      yield* link.ask(link.newId(), { type: 'hello', version: VERSION }, wait);
      return link;
    } catch (error) {
      link.close();
      throw error;
    }
  }

  get isOpen(): boolean {
    return this.#channel.isOpen;
  }

  checkOpen(): void {
    if (!this.isOpen) fail('DISCONNECTED', this.#refusal);
  }

  newId(): number {
    return ++this.#lastId;
  }

  /** Gives the reply's value, or throws its error. */
  *ask(id: number, request: Request, wait: Wait): Steps<unknown> {
    this.checkOpen();
    if (request.type !== 'release' && this.#waiting.size >= MOST_CALLS)
      fail('LIMIT', `a connection has at most ${MOST_CALLS} calls under way. Await some first.`);
    let reply: Reply | undefined;
    let wake: (() => void) | undefined;
    const onReply = (received?: Reply): void => {
      reply ??= received;
      wake?.();
    };
    this.#waiting.set(id, onReply);
    try {
      this.tell(id, request);
      // Only a call that is alone polls, so that thousands of them do not each.
      const until = this.#waiting.size === 1 ? now() + POLL_MS : 0;
      while (!reply && this.isOpen && now() < until) this.#channel.receive();
      if (!reply && this.isOpen) {
        yield* pause(wait, wait.remainingMs() + GRACE_MS, (given) => {
          wake = given;
          return () => {};
        });
      }
    } finally {
      this.#waiting.delete(id);
    }
    if (reply?.type === 'ok') return reply.value;
    if (reply?.type === 'error') {
      const error = UVecError.from(new Error(reply.message));
      throw error instanceof UVecError ? error : fail('DRIVER', `the publisher has failed: ${reply.message}`);
    }
    this.checkOpen();
    return fail('TIMEOUT', `the publisher at ${this.#path} does not answer.`);
  }

  /** Any reply is ignored. */
  tell(id: number, request: Request): void {
    this.#channel.send({ id, ...request });
  }

  importOf(memory: number): number {
    this.checkOpen();
    return this.#imports.get(memory) ?? fail('DISCONNECTED', 'the publisher has lent memory that it has not sent.');
  }

  close(): void {
    this.#refusal ||= 'this connection has been closed.';
    this.#channel.close();
  }

  onMessage(message: unknown): boolean {
    if (!isObject(message)) return false;
    const reply = message as Reply;
    if (reply.type === 'ok' || reply.type === 'error') {
      this.#waiting.get(reply.id)?.(reply);
    } else if (reply.type === 'memory') {
      if (!Number.isSafeInteger(reply.bytes) || reply.bytes < 0 || this.#imports.has(reply.memory)) return false;
      const key = newWatchKey();
      native.ipc.takeImport(key, this.#channel.key, reply.bytes);
      this.#imports.set(reply.memory, key);
      try {
        // Mapping closes the descriptor. It is not left to the loan, which its caller may have given up.
        if (reply.device) native.ipc.mapImport(key, fromWireDevice(reply.device));
      } catch {
        // A loan in that memory tries again, and reports the error.
      }
    } else if (reply.type === 'gone') {
      native.ipc.close(this.#imports.get(reply.memory) ?? 0);
      this.#imports.delete(reply.memory);
    }
    return true;
  }

  onClose(byOtherEnd: boolean): void {
    this.#refusal ||= byOtherEnd
      ? `the publisher at ${this.#path} has ended, or has closed the connection. Connect again.`
      : `what listens at ${this.#path} does not behave as a publisher of uvec does.`;
    for (const key of this.#imports.values()) native.ipc.close(key);
    this.#imports.clear();
    for (const wake of this.#waiting.values()) wake();
  }
}
