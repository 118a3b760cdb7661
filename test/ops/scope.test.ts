import { record, UVec } from 'uvec';
import { nonzero, scope, sort, sortAsync, sum, sumAsync, topK } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal, thrownBy } from '../support/expect.js';
import { contents, counting, owned } from '../support/vectors.js';

const disposed = (...results) => results.map((result) => (result.vector ?? result).disposed);

describe.each(allDevices)('on %s', (device) => {
  const x = counting(4, device);

  test('a scope disposes what operations made in it, and nothing else', () => {
    const [made, others] = [[], [UVec.zeros(x.dtype, 4), UVec.zeros('uint32', 4)]];
    const total = scope(() => {
      made.push(sort(x), sum(x.tensor([2, 2]), { axis: 0 }), nonzero(x), ...Object.values(topK(x, 2)));
      others.push(sort(x, { out: others[0] }), nonzero(x, { out: others[1] }), x.clone());
      return sum(made[0]);
    });
    expect(disposed(...made)).toEqual([true, true, true, true, true]);
    expect(disposed(...others)).not.toContain(true);
    expect(Number(total.get(0))).toBe(6);
  });

  test('a tensor that alone keeps a result can free it, and one of two cannot', () => {
    const sorted = () => sort(x.tensor([2, 2]), { axis: 1 });
    const alone = scope(() => sorted().reshape([-1]));
    const [first, second] = scope(() => {
      const both = sorted();
      return [both.at(0), both.at(1)];
    });
    const given = scope(() => {
      sorted();
      return x.tensor([4]);
    });
    for (const tensor of [alone, first, given]) tensor.dispose();
    expect(disposed(alone, second, given)).toEqual([true, false, false]);
  });

  test('the result of an async call arrives after a scope that does not wait for it', async () => {
    const results = await Promise.all(scope(() => [sortAsync(x), sumAsync(x)]));
    expect(disposed(...results)).toEqual([false, false]);
  });

  test.each([
    ['a view', (result) => result.view(1).readonly()],
    ['a tensor', (result) => result.tensor([2, 2]).transpose()],
    ['a member', (result) => ({ list: [[1, null, result]] })],
    ['a cycle', (result) => ((list) => list.push(list) && list)([result])],
  ])('%s keeps its result, which passes to the enclosing scope', (_, returning) => {
    let result: UVec;
    scope(() => {
      scope(() => {
        result = sort(x);
        return returning(result);
      });
      expect(contents(result)).toEqual([0, 1, 2, 3]);
    });
    expect(result.disposed).toBe(true);
  });

  test('it disposes when its function throws or rejects', async () => {
    const made = [];
    const failing = () => {
      made.push(sum(x));
      throw new Error('mine');
    };
    expect(() => scope(failing)).toThrow('mine');
    await expect(scope(() => sumAsync(x).then((result) => failing(made.push(result))))).rejects.toThrow('mine');
    expect(disposed(...made)).toEqual([true, true, true]);
  });

  test("overlapping requests do not touch each other's results", async () => {
    const request = () => {
      const state = { results: [] };
      const gate = new Promise((resolve) => Object.assign(state, { finish: resolve }));
      const done = scope(async () => {
        state.results.push(await sortAsync(x));
        state.results.push(sum(x));
        await gate;
      });
      return Object.assign(state, { done });
    };
    const [first, second] = [request(), request()];
    await expect.poll(() => first.results.length + second.results.length).toBe(4);
    const outside = sum(x);
    first.finish();
    await first.done;
    expect(disposed(...first.results, ...second.results, outside)).toEqual([true, true, false, false, false]);
    second.finish();
    await second.done;
    expect(disposed(...second.results, outside)).toEqual([true, true, false]);
  });

  test('it leaves a result that arrives after its end, and one that is recorded', async () => {
    let [late, recorded, graph] = [];
    const lease = x.lease('write');
    await scope(async () => {
      scope(() => {
        late = sortAsync(x);
      });
      lease.release();
      await late;
      graph = owned(
        record(device, () => {
          recorded = sort(x);
        }),
      );
    });
    graph.run();
    expect([contents(await late), contents(recorded)]).toEqual([contents(x), contents(x)]);
  });

  test('a result of several parts disposes those that are new', () => {
    const values = UVec.zeros(x.dtype, 2);
    const [best, other] = [topK(x, 2, { out: { values } }), topK(x, 2)];
    expect(Reflect.ownKeys({ ...best })).toEqual(['values', 'indices']);
    best.dispose();
    other[Symbol.dispose]();
    expect(disposed(values, best.indices, other.values, other.indices)).toEqual([false, true, true, true]);
  });
});

test('a long scope loses no result among those that it disposed itself', () => {
  const [x, left] = [counting(4), []];
  scope(() => {
    for (let round = 0; round < 1000; round++) {
      if (round % 7) sum(x).dispose();
      else left.push(sum(x));
    }
  });
  expect(disposed(...left)).toEqual(Array(143).fill(true));
});

test('it takes a function', () => {
  expect(thrownBy(() => scope(Promise.resolve()))).toEqual(refusal('ARGUMENT'));
});
