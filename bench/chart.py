"""Draws the speed ratios in the table on stdin as SVG."""

import re
import sys
from html import escape

LABEL_WIDTH, BAR_WIDTH, VALUE_WIDTH, ROW_HEIGHT = 440, 360, 60, 26
ROW = re.compile(r"^\| (.+?) \|.*\| ([\d.]+)x faster", re.MULTILINE)


def main() -> None:
    rows = [(name.replace("`", ""), float(ratio)) for name, ratio in ROW.findall(sys.stdin.read())]
    scale = BAR_WIDTH / max(ratio for _, ratio in rows)
    width, height = LABEL_WIDTH + BAR_WIDTH + VALUE_WIDTH, ROW_HEIGHT * (len(rows) + 1) + 12
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
          'font-family="sans-serif" font-size="13">')
    print('<rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{LABEL_WIDTH}" y="18">times faster than the peer</text>')
    for number, (name, ratio) in enumerate(rows, start=1):
        top, end = ROW_HEIGHT * number + 4, ratio * scale
        print(f'<text x="{LABEL_WIDTH - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>')
        print(f'<rect x="{LABEL_WIDTH}" y="{top}" width="{end:.1f}" height="18" fill="#e8833a"/>')
        print(f'<text x="{LABEL_WIDTH + end + 6:.1f}" y="{top + 14}">{ratio:g}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
