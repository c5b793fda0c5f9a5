// Where each row of the table lies. A row is as high as its name and tags need, so neither is cut off.

export const leastRowHeight = 34;
export const lineHeight = 18;
/** Lost at the end of a wrapped line, where the next letter does not fit. */
const lineSlack = 14;
const tagMargins = 18;

const canvas = new OffscreenCanvas(0, 0).getContext("2d")!;
const letterWidths = new Map<string, Map<string, number>>();

/** Measures by the letter, so that 10,000 names cost a few dozen calls to the canvas. */
function measurer(font: string): (text: string) => number {
  const widths = letterWidths.get(font) ?? new Map<string, number>();
  letterWidths.set(font, widths);
  return (text) => {
    let sum = 0;
    for (const letter of text) {
      if (!widths.has(letter)) {
        canvas.font = font;
        widths.set(letter, canvas.measureText(letter).width);
      }
      sum += widths.get(letter)!;
    }
    return sum;
  };
}

export interface NameCell {
  name: string;
  tags: string[];
}

/** The top of each row, and then the bottom of the last, for cells of this width. */
export function rowTops(cells: NameCell[], width: number, fontFamily: string, leastLines: number): number[] {
  const nameWidth = measurer(`600 13px ${fontFamily}`);
  const tagWidth = measurer(`11px ${fontFamily}`);
  const tops = [0];
  for (const { name, tags } of cells) {
    let used = nameWidth(name);
    let lines = used <= width ? 1 : Math.ceil(used / Math.max(lineSlack, width - lineSlack));
    for (const tag of tags) {
      const needed = tagWidth(tag) + tagMargins;
      if ((used += needed) > width) [lines, used] = [lines + 1, needed];
    }
    tops.push(tops.at(-1)! + leastRowHeight + (Math.max(lines, leastLines) - 1) * lineHeight);
  }
  return tops;
}

/** The row at this distance from the top. */
export function rowAt(tops: number[], y: number): number {
  return Math.max(0, tops.findLastIndex((top) => top <= y));
}
