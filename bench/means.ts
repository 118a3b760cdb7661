// Many results in a few figures: how the subject stands against the fastest other contender, area by area.
import type { Figure, Mean, Result } from './report.js';
import { geometricMean } from './statistics.js';

export function fastestRival({ figures }: Result): Figure | undefined {
  return figures.slice(1).sort((a, b) => a.median - b.median)[0];
}

/** NaN if the result has no rival. */
export function ratioOf(result: Result): number {
  const [own, other] = [result.figures[0].median, fastestRival(result)?.median ?? NaN];
  return own === other ? 1 : own / other;
}

export const areaOf = ({ id }: Result): string => id.split('/')[0];

export function meansOf(results: Result[]): Mean[] {
  const compared = results.filter((result) => ratioOf(result) > 0 && ratioOf(result) < Infinity);
  const mean = (area: string, some: Result[]): Mean => {
    const ratios = some.map(ratioOf);
    return { area, cases: some.length, geometricMean: geometricMean(ratios), worst: Math.max(...ratios) };
  };
  const areas = [...new Set(compared.map(areaOf))];
  const means = areas.map((area) =>
    mean(
      area,
      compared.filter((result) => areaOf(result) === area),
    ),
  );
  return compared.length > 0 ? [...means, mean('all', compared)] : [];
}
