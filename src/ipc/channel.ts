// One end of a connection. It closes itself when the other end sends rubbish, stops in a message, or does not read.
import { native, watchers } from '../native/calls.js';
import { startTimer } from '../native/clock.js';
import { encodeFrame, FrameReader } from './frames.js';

const MOST_UNREAD_BYTES = 16 * 2 ** 20;

const received = Buffer.allocUnsafeSlow(65_536);

export interface ChannelOwner {
  readonly mostBytes: number;
  /** How long a message may take from its first byte to its last. */
  readonly patienceMs: number;
  /** Returns false if the message breaks the protocol. */
  onMessage(message: unknown): boolean;
  /** Called once. `byOtherEnd` is false if this end has closed it. */
  onClose(byOtherEnd: boolean): void;
}

export class Channel {
  /** The key of the addon's connection. */
  readonly key: number;
  isOpen = true;
  readonly #owner: ChannelOwner;
  readonly #reader: FrameReader;
  #stopTimer: (() => void) | undefined;

  constructor(key: number, owner: ChannelOwner) {
    this.key = key;
    this.#owner = owner;
    this.#reader = new FrameReader(owner.mostBytes);
    watchers.set(key, () => this.receive());
  }

  /** Attaches the descriptor of that loan's memory. Returns false if the socket has broken; a read then closes it. */
  send(message: object, loan = 0): boolean {
    if (!this.isOpen) return false;
    const [buffer, bytes] = encodeFrame(message);
    const unread = native.ipc.send(this.key, buffer, bytes, loan);
    if (unread !== null && unread > MOST_UNREAD_BYTES) this.close();
    return unread !== null;
  }

  close(byOtherEnd = false): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#stopTimer?.();
    watchers.delete(this.key);
    native.ipc.close(this.key);
    this.#owner.onClose(byOtherEnd);
  }

  /** Reads one buffer in each turn of the event loop, so that no connection holds up the others. */
  receive(): void {
    const count = native.ipc.receive(this.key, received);
    if (count === 0) this.close(true);
    if (!count) return;
    const messages = this.#reader.read(received, count);
    for (const message of messages) if (this.isOpen && !this.#owner.onMessage(message)) this.close();
    if (messages.length > 0) {
      this.#stopTimer?.();
      this.#stopTimer = undefined;
    }
    const { patienceMs } = this.#owner;
    if (this.isOpen && this.#reader.isInMessage && patienceMs < Infinity)
      this.#stopTimer ??= startTimer(patienceMs, () => this.close());
  }
}
