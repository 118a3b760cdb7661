// An Arrow column over the memory of a lease.
import { Data, Field, FixedSizeList, makeVector, type Vector } from 'apache-arrow';
import { checkInteger, isObject, show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { checkOptions, optionNames } from '../../errors/options.js';
import { DeviceSpan } from '../../types/pointers.js';
import type { Lease } from '../../vector/lease.js';
import { type ArrowScalar, type ArrowType, arrowTypeOf } from './dtypes.js';

const MAX_LIST_SIZE = 2 ** 31 - 1;

function checkLease(lease: Lease): void {
  if (!isObject(lease) || !(lease.span instanceof DeviceSpan)) {
    fail('ARGUMENT', `toArrow takes a Lease, as from v.lease('read'), not ${show(lease)}.`);
  }
  if (lease.released) fail('DISPOSED', 'the lease has been released. Hold it for as long as the column is used.');
  if (!lease.array) fail('ARGUMENT', `the lease is on ${lease.device}, but Arrow reads host memory. Take it on 'cpu'.`);
}

/** No copy is made, so the column is good only while the lease lasts. With `listSize`, a row is that many elements. */
export function toArrow<T extends ArrowScalar>(
  lease: Lease<T>,
  options?: { listSize?: undefined },
): Vector<ArrowType<T>>;
export function toArrow<T extends ArrowScalar>(
  lease: Lease<T>,
  options: { listSize: number },
): Vector<FixedSizeList<ArrowType<T>>>;
export function toArrow(lease: Lease, options?: { listSize?: number }): Vector {
  checkLease(lease);
  const { listSize } = checkOptions(options, optionNames('listSize'));
  const { length, ptr } = lease.span;
  const type = arrowTypeOf(ptr.dtype);
  const child = new Data(type, 0, length, 0, [undefined, lease.array as never]);
  if (listSize === undefined) return makeVector(child);
  if (length % checkInteger(listSize, 'listSize', 1, MAX_LIST_SIZE) !== 0) {
    fail('LENGTH', `${length} elements do not make whole lists of ${listSize}.`);
  }
  const lists = new FixedSizeList(listSize, new Field('item', type, true));
  return makeVector(new Data(lists, 0, length / listSize, 0, undefined, [child]));
}
