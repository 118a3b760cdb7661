// A made-up table of a year's taxi trips, for trying the example without a file.
import { Float32, makeData, makeVector, Table, TimestampMillisecond } from 'apache-arrow';
import { normal, random } from 'uvec';

const [HOUR, START] = [3_600_000, Date.UTC(2026, 0, 1)];

/** Arrow's bitmap of the rows that are not null. It leaves out about one in 50. */
function validity(rows: number, seed: number): Uint8Array {
  const bits = new Uint8Array(Math.ceil(rows / 8));
  for (let row = 0; row < rows; row++) if (random(seed, row) > 0.02) bits[row >> 3] |= 1 << (row & 7);
  return bits;
}

/** Fares are highest in the two rush hours. */
export function madeUpTrips(length: number): Table {
  const [times, fares] = [new BigInt64Array(length), new Float32Array(length)];
  for (let row = 0; row < length; row++) {
    const hours = 365 * 24 * random(1, row);
    const rush = Math.exp(-(((hours % 24) - 8.5) ** 2) / 3) + Math.exp(-(((hours % 24) - 17.5) ** 2) / 5);
    times[row] = BigInt(START + Math.floor(hours * HOUR));
    fares[row] = 11 + 9 * rush + 5 * normal(2, row);
  }
  return new Table({
    pickup: makeVector(
      makeData({ type: new TimestampMillisecond(), length, data: times, nullBitmap: validity(length, 3) }),
    ),
    fare: makeVector(makeData({ type: new Float32(), length, data: fares, nullBitmap: validity(length, 4) })),
  });
}
