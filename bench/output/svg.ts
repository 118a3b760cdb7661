// A report as a chart: for each result, a bar of its speed against each other contender's, on a logarithmic scale.
import { rivalOf } from '../judge.js';
import type { Report, Result } from '../report.js';
import { describeSetup, digits } from './words.js';

const WIDTH = 960;
const MARGIN = 16;
const LINE = 15;
const NAMES_END = 250;
const CENTRE = 605;
const PIXELS_PER_DOUBLING = 48;
const DOUBLINGS = 6;
const AXIS_Y = 92;
// The chart brings its own background, so it reads the same on any page.
const COLOURS = {
  paper: '#ffffff',
  ink: '#1f2328',
  faint: '#59636e',
  grid: '#dfe3e8',
  win: '#2b7bba',
  loss: '#d95f02',
};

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

/** What is off the scale ends at its edge. */
function xOf(speed: number): number {
  const doublings = Math.max(-DOUBLINGS, Math.min(DOUBLINGS, Math.log2(speed)));
  return Math.round(CENTRE + doublings * PIXELS_PER_DOUBLING);
}

function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${escaped}</text>`;
}

function box(x: number, y: number, width: number, height: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${colour}"/>`;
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

function drawAxis(bottom: number): string[] {
  return Array.from({ length: DOUBLINGS + 1 }, (_, i) => 2 * i - DOUBLINGS).flatMap((doublings) => {
    const x = xOf(2 ** doublings);
    const label = doublings < 0 ? `1/${2 ** -doublings}` : `${2 ** doublings}×`;
    return [
      box(x, AXIS_Y + 5, 1, bottom - AXIS_Y - 5, doublings === 0 ? COLOURS.faint : COLOURS.grid),
      text(x, AXIS_Y, label, 'text-anchor="middle"'),
      text(x, bottom + LINE, label, 'text-anchor="middle"'),
    ];
  });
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
  const height = y + 3 * LINE;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"`,
    `  font-family="sans-serif" font-size="11" fill="${COLOURS.ink}">`,
    '<title>The speed of uvec against each alternative</title>',
    box(0, 0, WIDTH, height, COLOURS.paper),
    text(MARGIN, 26, 'The speed of uvec, as a multiple of each alternative', 'font-size="15" font-weight="bold"'),
    text(MARGIN, 44, 'Blue, to the right: faster. Orange, to the left: slower. A black mark is the target.'),
    ...describeSetup(report)
      .split(/ (?=Peers:)/)
      .map((line, i) => text(MARGIN, 59 + 14 * i, line, `fill="${COLOURS.faint}"`)),
    ...drawAxis(y + 8),
    ...body,
    '</svg>',
  ].join('\n');
}
