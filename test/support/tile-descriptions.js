// A tile kernel for each tiling of each kind of GPU and each type, for the assembler. The other choices take turns.
import { bytesOf, sumTypeOf } from '../../dist/src/ops/products/description.js';
import { tilingsFor } from '../../dist/src/ops/products/tilings.js';
import { GPUS, PRODUCT_TYPES, ProductCases } from './product-cases.js';

export function* tileDescriptions() {
  const source = new ProductCases(1);
  const either = () => source.random() < 0.5;
  for (const gpu of GPUS) {
    const architecture = gpu.capability - (gpu.capability % 10);
    for (const type of PRODUCT_TYPES) {
      const [size, isRagged] = [bytesOf(type), either()];
      const targetType = size === 1 || either() ? sumTypeOf(type) : type;
      const biasType = size > 1 && either() ? type : undefined;
      const ending = either()
        ? {
            kind: 'store',
            targetType,
            biasType,
            isTransposed: either(),
            width: source.pick([1, 16 / bytesOf(targetType)]),
          }
        : {
            kind: 'bound',
            keyForm: source.pick([0, 1, architecture < 80 ? 3 : 2]),
            groupRows: source.pick([4, 64]),
            hasList: either(),
          };
      const loadingOf = (lines) => {
        const way = isRagged ? source.pick(['along', 'across']) : architecture < 80 ? 'whole' : 'async';
        const mayTurn = way !== 'across' && ending.kind === 'store' && size > 1 && lines * size >= 128;
        return { isAlongK: !mayTurn || either(), way, unit: way === 'along' ? Math.max(size, 4) : 16 };
      };
      for (const tiling of tilingsFor({ type, ending, isRagged }, gpu))
        yield [
          gpu,
          {
            ...tiling,
            architecture,
            type,
            a: loadingOf(tiling.m),
            b: loadingOf(tiling.n),
            batchRank: source.pick([0, 2]),
            ending,
          },
        ];
    }
  }
}
