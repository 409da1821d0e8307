"""Line charts as inline SVG. The page's style sheet gives each series its colour."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

Point = tuple[float, float]
Lines = Mapping[str, Sequence[Point]]

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 28, 10, 44  # Room for the axes, in pixels.


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]  # Rising, from one end to the other.
    logarithmic: bool = False

    def share(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        return (scale(value) - scale(self.ticks[0])) / (scale(self.ticks[-1]) - scale(self.ticks[0]))


def count_axis(title: str, counts: Iterable[int]) -> Axis:
    """Round whole steps that take in zero and every count."""
    values = [0, 1, *counts]
    least_step = max((max(values) - min(values)) / 6, 1)
    power = 10 ** int(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    return Axis(title, range(min(values) // step * step, max(values) + step, step))


def log_axis(title: str, highest: int) -> Axis:
    return Axis(title, [10**power for power in range(len(str(highest)) + 1)], logarithmic=True)


def line_chart(
    description: str, size: tuple[int, int], axes: tuple[Axis, Axis], lines: Lines, dots: Mapping[str, Point]
) -> str:
    """A line and a dot for each named series. The line named "guide" is dashed."""
    (width, height), (across, up) = size, axes
    right, bottom = width - _RIGHT, height - _BOTTOM

    def x(value: float) -> float:
        return round(_LEFT + across.share(value) * (right - _LEFT), 1)

    def y(value: float) -> float:
        return round(bottom - up.share(value) * (bottom - _TOP), 1)

    parts = []
    for tick in across.ticks:
        parts.append(f'<path d="M{x(tick)} {_TOP}V{bottom}"/>')
        parts.append(f'<text x="{x(tick)}" y="{bottom + 17}">{tick:,}</text>')
    for tick in up.ticks:
        parts.append(f'<path d="M{_LEFT} {y(tick)}H{right}"/>')
        parts.append(f'<text class="left" x="{_LEFT - 7}" y="{y(tick) + 4}">{tick:,}</text>')
    parts.append(f'<text x="{(_LEFT + right) / 2}" y="{height - 6}">{escape(across.title)}</text>')
    upright = f"translate(12 {(_TOP + bottom) / 2}) rotate(-90)"
    parts.append(f'<text transform="{upright}">{escape(up.title)}</text>')
    for name, points in reversed(list(lines.items())):  # The first series is drawn last, on top.
        path = " ".join(f"{x(a)},{y(b)}" for a, b in points)
        title = f"<title>{escape(name)}</title>"
        parts.append(f'<polyline class="{escape(name)}" points="{path}">{title}</polyline>')
    for name, (a, b) in reversed(list(dots.items())):
        title = escape(f"{name}: {across.title} {round(a, 3):,}, {up.title} {round(b, 3):,}")
        place = f'cx="{x(a)}" cy="{y(b)}" r="4.5"'
        parts.append(f'<circle class="{escape(name)}" {place}><title>{title}</title></circle>')
    attributes = f'viewBox="0 0 {width} {height}" role="img" aria-label="{escape(description)}"'
    return f"<svg {attributes}>{''.join(parts)}</svg>"
