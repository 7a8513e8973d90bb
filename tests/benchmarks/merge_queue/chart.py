"""Horizontal bars as SVG."""

WIDTH, LABELS, BARS, ROW = 720, 270, 390, 24
INK, OURS, THEIRS = "#24292f", "#0b6bcb", "#a0a8b0"


def bar_chart(title, panels):
    """`panels` maps each heading to its bars' values by name. All share one scale."""
    scale = BARS / max(value for bars in panels.values() for value in bars.values())
    parts, y = [f'<text x="16" y="28" font-size="16" font-weight="bold">{title}</text>'], 28
    for heading, bars in panels.items():
        y += ROW + 10
        parts.append(f'<text x="16" y="{y}" font-weight="bold">{heading}</text>')
        for name, value in bars.items():
            y += ROW
            width, fill = round(value * scale), OURS if name.startswith("cardcrew") else THEIRS
            parts += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{width}" height="17" fill="{fill}"/>',
                f'<text x="{LABELS + width + 6}" y="{y}">{value:.0f}</text>',
            ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + ROW}" role="img" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, f"<title>{title}</title>", paper, *parts, "</svg>", ""])
