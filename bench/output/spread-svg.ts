// A survey as a chart: a dot for each case, in a band for each area, at its speed against its fastest peer's.
import { areaOf, ratioOf } from '../means.js';
import type { Mean, Report } from '../report.js';
import { AXIS_Y, box, COLOURS, drawPage, MARGIN, text, xOf } from './drawing.js';
import { digits } from './words.js';

const BAND = 44;

/** The dots of a band are spread evenly over its height, by the golden ratio. */
const heightOf = (index: number): number => Math.round(8 + ((index * 0.618) % 1) * (BAND - 16));

function drawArea({ results }: Report, { area, cases, geometricMean, target }: Mean, top: number): string[] {
  const speeds = results.flatMap((result) =>
    areaOf(result) === area && ratioOf(result) > 0 ? 1 / ratioOf(result) : [],
  );
  const behind = speeds.filter((speed) => speed < 1).length;
  const dots = speeds.map((speed, at) => {
    const colour = speed < 1 ? COLOURS.loss : COLOURS.win;
    return `<circle cx="${xOf(speed)}" cy="${top + heightOf(at)}" r="2.5" fill="${colour}" fill-opacity="0.6"/>`;
  });
  return [
    text(MARGIN, top + 20, area, 'font-weight="bold"'),
    text(MARGIN, top + 34, `${digits(1 / geometricMean)}× by the mean; behind in ${behind} of ${cases}`),
    ...dots,
    box(xOf(1 / geometricMean) - 1, top + 4, 2, BAND - 8, COLOURS.ink),
    ...(target?.mean ? [box(xOf(1 / target.mean) - 3, top + BAND - 5, 6, 3, COLOURS.faint)] : []),
  ];
}

export function formatSpread(report: Report): string {
  const areas = (report.means ?? []).slice(0, -1);
  const top = (index: number): number => AXIS_Y + 8 + index * BAND;
  return drawPage(
    report,
    'The speed of uvec on work that nobody tuned, as a multiple of the fastest peer',
    'Each dot is a case. Blue, to the right: faster. Orange, to the left: slower. A black line is the geometric mean, and a grey mark its target.',
    areas.flatMap((mean, index) => drawArea(report, mean, top(index))),
    top(areas.length),
  );
}
