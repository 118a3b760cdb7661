// A bar chart as SVG, with a bar for each hour.

const [STEP, MARGIN, TOP, HEIGHT] = [36, 24, 72, 240];

const asText = (text: string): string => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A value that is not finite gets no bar. */
export function barChart(title: string, values: readonly number[]): string {
  const drawn = values.filter(Number.isFinite);
  const [least, most] = [Math.min(0, ...drawn), Math.max(0, ...drawn)];
  const yOf = (value: number): number => TOP + Math.round((HEIGHT * (most - value)) / (most - least || 1));
  const bars = values.map((value, hour) => {
    const middle = MARGIN + STEP * (hour + 0.5);
    const label = `<text x="${middle}" y="${TOP + HEIGHT + 20}">${hour}</text>`;
    if (!Number.isFinite(value)) return label;
    const [top, bottom] = [yOf(Math.max(value, 0)), yOf(Math.min(value, 0))];
    const bar = `<rect x="${middle - 14}" y="${top}" width="28" height="${bottom - top}" fill="#3b75af"/>`;
    return `${bar}<text x="${middle}" y="${top - 6}">${value.toPrecision(3)}</text>${label}`;
  });
  const [width, height] = [2 * MARGIN + STEP * values.length, TOP + HEIGHT + 40];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12" text-anchor="middle">
<rect width="100%" height="100%" fill="white"/>
<text x="${width / 2}" y="30" font-size="18">${asText(title)}</text>
${bars.join('\n')}
</svg>
`;
}
