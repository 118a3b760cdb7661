// Cuts several vectors and tensors at the same row boundaries.
import { checkEntries, checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { Tensor } from '../tensor/tensor.js';
import { regionOf } from '../vector/region.js';
import type { UVec } from '../vector/uvec.js';

/** What `mapChunks` gives each task: rows `begin` up to `end` of each vector. */
export interface ChunkInput<Chunks, Args = undefined> {
  chunks: Chunks;
  begin: number;
  end: number;
  args: Args;
}

type Cutter = (begin: number, end: number) => UVec | Tensor;

const MAX_PARTS = 2 ** 16;

function cutterOf(source: unknown, name: string, rows: number): Cutter {
  if (source instanceof Tensor) {
    if (source.shape[0] !== rows) fail('LENGTH', `${name} has the shape [${source.shape}], not ${rows} rows.`);
    return (begin, end) => source.slice(0, begin, end);
  }
  const region = regionOf(source, name);
  const length = region.range().bytes / region.layout.size;
  if (rows === 0 ? length !== 0 : length % rows !== 0) {
    fail('LENGTH', `${name} has ${length} elements, which do not make ${rows} rows of equal length.`);
  }
  const width = length / rows;
  return (begin, end) => (source as UVec).view(begin * width, end * width);
}

/** Near-equal parts, the longer first, and none without a row. */
export function cut<Args>(sources: object, rows: number, parts: number, args: Args): ChunkInput<object, Args>[] {
  checkInteger(rows, 'rows', 0);
  const count = Math.min(checkInteger(parts, 'parts', 1), rows);
  if (count > MAX_PARTS) fail('LIMIT', `that makes ${count} tasks, past the limit of ${MAX_PARTS} from one call.`);
  if (sources instanceof Tensor) fail('ARGUMENT', 'a tensor must be given under a name, as in { x }.');
  const cutters = checkEntries(sources, 'the vectors', '{ x }').map(([key, source]): [string, Cutter] => [
    key,
    cutterOf(source, show(key), rows),
  ]);
  const boundary = (index: number): number => index * Math.floor(rows / count) + Math.min(index, rows % count);
  return Array.from({ length: count }, (_, index) => {
    const [begin, end] = [boundary(index), boundary(index + 1)];
    return { chunks: Object.fromEntries(cutters.map(([key, cutter]) => [key, cutter(begin, end)])), begin, end, args };
  });
}
