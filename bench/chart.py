"""Draws the speed ratios in the table on stdin as SVG, each beside its target."""

import re
import sys
from html import escape

LABEL_WIDTH, BAR_WIDTH, VALUE_WIDTH, ROW_HEIGHT = 400, 380, 70, 26
ROW = re.compile(r"^\| (.+?) \|.*\| ([\d.]+)x faster \| at least ([\d.]+)x \|", re.MULTILINE)


def main() -> None:
    found = ROW.findall(sys.stdin.read())
    rows = [(name, float(ratio), float(goal)) for name, ratio, goal in found]
    scale = BAR_WIDTH / max(max(ratio, goal) for _, ratio, goal in rows)
    width, height = LABEL_WIDTH + BAR_WIDTH + VALUE_WIDTH, ROW_HEIGHT * (len(rows) + 1) + 12
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
          'font-family="sans-serif" font-size="13">')
    print('<rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{LABEL_WIDTH}" y="18">times faster; the line is the target</text>')
    for number, (name, ratio, goal) in enumerate(rows, start=1):
        top, end, mark = ROW_HEIGHT * number + 4, ratio * scale, LABEL_WIDTH + goal * scale
        print(f'<text x="{LABEL_WIDTH - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>')
        print(f'<rect x="{LABEL_WIDTH}" y="{top}" width="{end:.1f}" height="18" fill="#e8833a"/>')
        print(f'<path d="M{mark:.1f} {top - 2}v22" stroke="black"/>')
        print(f'<text x="{max(LABEL_WIDTH + end, mark) + 6:.1f}" y="{top + 14}">{ratio:g}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
