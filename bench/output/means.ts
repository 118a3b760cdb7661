// A survey, or a comparison of two builds, for the terminal: the worst cases, and the mean of each area.
import { fastestRival, ratioOf } from '../means.js';
import type { Report, Result } from '../report.js';
import { amount, describeSetup, digits } from './words.js';

const WORST = 25;

export function formatMeans(report: Report): string {
  const { results, means = [], notes, errors } = report;
  const ranked = results.filter(fastestRival).sort((a, b) => ratioOf(b) - ratioOf(a));
  const slower = ranked.filter(({ verdict }) => verdict === 'MISSED');
  const isJudged = results.some(({ verdict }) => verdict === 'met' || verdict === 'MISSED');
  const row = (area: string, ...cells: string[]): string =>
    area.padEnd(16) + cells.map((cell) => cell.padStart(16)).join('');
  return [
    describeSetup(report),
    ...notes,
    '',
    "The worst cases, by uvec's time over the fastest peer's:",
    ...ranked.slice(0, WORST).map(caseLine),
    '',
    row(
      'area',
      'cases',
      'geometric mean',
      'worst',
      ...(means.some(({ target }) => target) ? ['target', 'past the limit'] : []),
    ),
    ...means.map(({ area, cases, geometricMean, worst, target }) =>
      row(
        area,
        `${cases}`,
        digits(geometricMean),
        digits(worst),
        ...(target ? [`${target.mean ?? ''}`, `${target.casesPast.length}`] : []),
      ),
    ),
    ...(isJudged ? ['', `More than 10 % slower in every measurement: ${slower.length}`, ...slower.map(caseLine)] : []),
    ...errors.map((error) => `ERROR in ${error}`),
  ].join('\n');
}

function caseLine(result: Result): string {
  const { id, title, unit, figures } = result;
  const times = [figures[0], fastestRival(result)].map((each) => each && `${each.name} ${amount(each.median, unit)}`);
  return `${digits(ratioOf(result)).padStart(6)}  ${id}: ${title} | ${times.join(', ')}`;
}
