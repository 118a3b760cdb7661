// The vectors that operations make inside `record`, whose lengths a run decides under its leases.
import { kernel, record, UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import { scan, sort, sum } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { contents, owned, range } from '../support/vectors.js';

type Ints = UVec<'int32'>;

describe.each(allDevices)('on %s', (device) => {
  describe.each(['built-ins alone', 'a kernel'])('in a graph of %s', (kind) => {
    function recordSort(more: (sorted: Ints) => void = () => {}) {
      const x = owned(UVec.from(Int32Array.of(3, 1, 2), { capacity: 64 }));
      const other = owned(UVec.zeros('int32', 1));
      let sorted = x;
      const graph = record(device, () => {
        sorted = owned(sort(x));
        more(sorted);
        if (kind === 'a kernel') add.launch({ x: other, amount: 1, n: 1 }, { threads: 1 });
        else other.fill(1);
      });
      return { x, other, sorted, graph: owned(graph) };
    }

    test('a result is poisoned until the first run, and zeros if that is cleared', () => {
      const { sorted, graph } = recordSort();
      expect(() => sorted.get(0)).toThrow(refusal('POISONED'));
      sorted.view(1).clearPoison();
      expect(contents(sorted.view(1))).toEqual([0, 0]);
      graph.run();
      expect(contents(sorted)).toEqual([1, 2, 3]);
    });

    test('a run that times out leaves a result as it was', async () => {
      const { x, other, sorted, graph } = recordSort();
      graph.run();
      x.append([0]);
      const gate = other.lease('write');
      await expect(graph.runAsync({ timeoutMs: 1 })).rejects.toEqual(refusal('TIMEOUT'));
      gate.release();
      expect(contents(sorted)).toEqual([1, 2, 3]);
    });

    test('a run that a later call refuses leaves a result as it was', () => {
      const { x, sorted, graph } = recordSort((result) => result.view(0, 3).fill(5));
      graph.run();
      x.resize(2);
      expect(() => graph.run()).toThrow(refusal('RANGE'));
      expect(contents(sorted)).toEqual([5, 5, 5]);
    });

    test('a run that waits takes the length that it finds under its leases, through a chain of results', async () => {
      let total: UVec<'int64'> | undefined;
      const { x, sorted, graph } = recordSort((result) => {
        total = owned(sum(owned(scan(result))));
      });
      const gate = x.view(0, 1).lease('write');
      const running = graph.runAsync();
      x.append([0, 4]);
      gate.release();
      await running;
      expect([contents(sorted), total?.get(0)]).toEqual([range(0, 5), 20n]);
    });

    test('a result and the temporary memory follow a source that grows far, and one that empties', () => {
      const { x, sorted, graph } = recordSort();
      x.append(range(4, 100_000).reverse());
      graph.run({ times: 2 });
      expect(contents(sorted).join()).toBe(range(1, 100_000).join());
      x.clear();
      graph.run();
      expect(sorted.length).toBe(0);
    });
  });
});

test('a run that the driver refuses leaves the length and the contents of a result', () => {
  const x = owned(UVec.from(Int32Array.of(2, 1), { device: 'emu:0' }));
  let sorted = x;
  const graph = record('emu:0', () => {
    sorted = owned(sort(x));
  });
  graph.run();
  x.append([0]);
  failNext('emu:0', 'launch');
  expect(() => owned(graph).run()).toThrow(refusal('DRIVER'));
  expect(contents(sorted)).toEqual([1, 2]);
});

test('a function that throws poisons a result that has just grown', () => {
  const failing = kernel({ name: 'failing', params: {}, cpu: () => JSON.parse('') });
  const x = owned(UVec.from(Int32Array.of(2, 1)));
  let sorted = x;
  const graph = record('cpu', () => {
    failing.launch({}, { threads: 1 });
    sorted = owned(sort(x));
  });
  x.append(range(0, 1000));
  UVec.full('int32', x.length, 7).dispose();
  expect(() => owned(graph).run()).toThrow(SyntaxError);
  expect(() => sorted.get(2)).toThrow(refusal('POISONED'));
  sorted.clearPoison();
  expect(new Set(contents(sorted))).toEqual(new Set([0]));
});

test('a graph of very many nested views reads and writes what its calls would', () => {
  const v = owned(UVec.full('int32', 30_001, -1, { device: 'emu:0' }));
  const graph = record('cpu', () => {
    for (let at = 1; at < v.length; at++) v.view(at).fill(at);
  });
  owned(graph).run();
  expect(v.transfers().toHost.bytes).toBe(0);
  expect(contents(v).join()).toBe([-1, ...range(1, v.length)].join());
});
