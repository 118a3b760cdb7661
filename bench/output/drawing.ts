// What the charts share: a page with a logarithmic axis of speeds.
import type { Report } from '../report.js';
import { describeSetup } from './words.js';

const WIDTH = 960;
export const MARGIN = 16;
export const LINE = 15;
export const CENTRE = 605;
const PIXELS_PER_DOUBLING = 48;
const DOUBLINGS = 6;
export const AXIS_Y = 92;
// The chart brings its own background, so it reads the same on any page.
export const COLOURS = {
  paper: '#ffffff',
  ink: '#1f2328',
  faint: '#59636e',
  grid: '#dfe3e8',
  win: '#2b7bba',
  loss: '#d95f02',
};

/** What is off the scale ends at its edge. */
export function xOf(speed: number): number {
  const doublings = Math.max(-DOUBLINGS, Math.min(DOUBLINGS, Math.log2(speed)));
  return Math.round(CENTRE + doublings * PIXELS_PER_DOUBLING);
}

export function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${escaped}</text>`;
}

export function box(x: number, y: number, width: number, height: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${colour}"/>`;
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

/** The body ends at `y`. */
export function drawPage(report: Report, title: string, legend: string, body: string[], y: number): string {
  const height = y + 3 * LINE;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"`,
    `  font-family="sans-serif" font-size="11" fill="${COLOURS.ink}">`,
    `<title>${title}</title>`,
    box(0, 0, WIDTH, height, COLOURS.paper),
    text(MARGIN, 26, title, 'font-size="15" font-weight="bold"'),
    text(MARGIN, 44, legend),
    ...describeSetup(report)
      .split(/ (?=Peers:)/)
      .map((line, i) => text(MARGIN, 59 + 14 * i, line, `fill="${COLOURS.faint}"`)),
    ...drawAxis(y + 8),
    ...body,
    '</svg>',
  ].join('\n');
}
