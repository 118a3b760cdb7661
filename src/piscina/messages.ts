// What a pool and a task send each other, inside piscina's own messages.
import { Piscina } from 'piscina';
import { isObject } from '../errors/checks.js';
import type { PackedMessage } from './packing.js';
import type { Thrown } from './thrown.js';

export interface Request {
  readonly input: PackedMessage;
  readonly stage: Uint8Array;
  readonly uvecRequest: true;
}

export type Reply = { readonly uvecReply: true } & ({ readonly result: PackedMessage } | { readonly thrown: Thrown });

export function isRequest(message: unknown): message is Request {
  return isObject(message) && message.uvecRequest === true && message.stage instanceof Uint8Array;
}

export function isReply(message: unknown): message is Reply {
  return isObject(message) && message.uvecReply === true;
}

/** Piscina exports neither the mark that `move()` leaves nor a test for it. */
export function isMoved(value: unknown): value is Record<symbol, unknown> {
  if (typeof value !== 'object' || value === null || !(Piscina.transferableSymbol in value)) return false;
  return Object.getOwnPropertySymbols(value).some(({ description }) => description === 'Piscina.kMovable');
}

/** The value inside what `move()` returned, and what is to be transferred with it. Any other value is itself. */
export function openMoved(value: unknown): { value: unknown; transfers: unknown[] } {
  if (!isMoved(value)) return { value, transfers: [] };
  return { value: value[Piscina.valueSymbol], transfers: [value[Piscina.transferableSymbol]].flat() };
}

export function withTransfers(message: Request | Reply, transfers: unknown[]): unknown {
  if (transfers.length === 0) return message;
  return Piscina.move({ [Piscina.transferableSymbol]: transfers, [Piscina.valueSymbol]: message } as never);
}
