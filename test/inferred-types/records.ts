// Checked by `npm run typecheck`, never run.
import { array, type DevicePtr, type DeviceSpan, kernel, pointer, type ReadonlyUVec, span, struct, UVec } from 'uvec';
import { expectTypeOf } from 'vitest';

const Point = struct({ id: 'uint64', position: array('float32', 3) });
const Row = struct({ at: Point, values: span('float32'), next: pointer(Point) });
const points = UVec.zeros(Point, 4);

export function values() {
  expectTypeOf(points.get(0)).toEqualTypeOf<{ id: bigint; position: number[] }>();
  expectTypeOf([...points][0].id).toEqualTypeOf<bigint>();
  expectTypeOf(Point.offsets.position).toEqualTypeOf<number>();
  const row = UVec.zeros(Row, 1).get(0);
  expectTypeOf(row.values).toEqualTypeOf<DeviceSpan<'float32'>>();
  expectTypeOf(row.next).toEqualTypeOf<DevicePtr<typeof Point>>();
  points.set(0, { id: 1, position: new Float32Array(3) });
  points.append([{ id: 1n, position: [1, 2, 3] }]);
  expectTypeOf(UVec.attach(points.share())).toEqualTypeOf<UVec<typeof Point>>();
  expectTypeOf(points.readonly().clone()).toEqualTypeOf<UVec<typeof Point>>();
  expectTypeOf(points).toExtend<ReadonlyUVec<typeof Point>>();

  // @ts-expect-error a member is missing
  points.set(0, { id: 1 });
  // @ts-expect-error no such member type
  struct({ id: 'int' });
  // @ts-expect-error read-only
  points.readonly().resize(2);
  // @ts-expect-error the element types differ
  points.swap(UVec.zeros(Row, 1));
}

export function hostArrays() {
  points.write((ps) => ps.set(0, ps.get(1)));
  points.read((ps) => {
    expectTypeOf(ps.get(0).position).toEqualTypeOf<number[]>();
    // @ts-expect-error the array of a read lease is read-only
    ps.set(0, ps.get(1));
  });
}

export function kernels() {
  const move = kernel({
    name: 'move',
    params: { by: Point, points: { write: Point } },
    cpu({ by, points }) {
      expectTypeOf(by.id).toEqualTypeOf<bigint>();
      points.set(0, by);
    },
  });
  move.launch({ by: { id: 1, position: [0, 0, 0] }, points }, { threads: 1 });
  // @ts-expect-error the element types differ
  move.launch({ by: { id: 1, position: [0, 0, 0] }, points: UVec.zeros(Row, 1) }, { threads: 1 });
}
