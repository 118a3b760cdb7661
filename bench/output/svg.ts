// A report as a chart: for each result, a bar of its speed against each other contender's, on a logarithmic scale.
import { rivalOf } from '../judge.js';
import type { Report, Result } from '../report.js';
import { AXIS_Y, box, CENTRE, COLOURS, drawPage, LINE, MARGIN, text, xOf } from './drawing.js';
import { digits } from './words.js';

const NAMES_END = 250;

interface Bar {
  name: string;
  /** Above 1 the subject is faster. */
  speed: number;
  /** The speed that the target asks for. */
  needed?: number;
}

function barsOf({ figures, target, score }: Result): Bar[] {
  if (target && !('against' in target)) {
    return score !== undefined && score > 0
      ? [{ name: 'the limit that is set', speed: target.bound / score, needed: 1 }]
      : [];
  }
  const [subject, ...others] = figures;
  return others.map((figure) => {
    const bar: Bar = { name: figure.name, speed: figure.median / subject.median };
    if (target === undefined || figure !== rivalOf(target, figures)) return bar;
    if (target.kind === 'excess') return { ...bar, needed: figure.median / (figure.median + target.bound) };
    return { ...bar, needed: target.kind === 'speed' ? target.bound : 1 / target.bound };
  });
}

function drawBar({ name, speed, needed }: Bar, y: number): string[] {
  const [end, wins] = [xOf(speed), speed >= 1];
  const mark = needed === undefined ? end : xOf(needed);
  const label = `${digits(speed)}×`;
  return [
    text(NAMES_END, y, name, `text-anchor="end" fill="${COLOURS.faint}"`),
    box(Math.min(CENTRE, end), y - 9, Math.max(1, Math.abs(end - CENTRE)), 10, wins ? COLOURS.win : COLOURS.loss),
    ...(needed === undefined ? [] : [box(mark - 1, y - 11, 2, 14, COLOURS.ink)]),
    wins ? text(Math.max(end, mark) + 5, y, label) : text(Math.min(end, mark) - 5, y, label, 'text-anchor="end"'),
  ];
}

export function formatSvg(report: Report): string {
  const body: string[] = [];
  let y = AXIS_Y;
  for (const result of report.results) {
    const bars = barsOf(result);
    if (bars.length === 0) continue;
    const missed = result.verdict === 'MISSED';
    y += LINE + 5;
    const style = `font-weight="bold"${missed ? ` fill="${COLOURS.loss}"` : ''}`;
    body.push(text(MARGIN, y, `${result.title}${missed ? ': target missed' : ''}`, style));
    for (const bar of bars) {
      y += LINE;
      body.push(...drawBar(bar, y));
    }
  }
  const legend = 'Blue, to the right: faster. Orange, to the left: slower. A black mark is the target.';
  return drawPage(report, 'The speed of uvec, as a multiple of each alternative', legend, body, y);
}
