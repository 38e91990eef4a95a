"""The report's charts, as inline SVG. Their colours and type come from `report.css`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

Point = tuple[float, float]

WIDTH, HEIGHT = 420, 260
LEFT, RIGHT, TOP, BOTTOM = 52, 404, 12, 216
MAX_MARKERS = 40


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]

    @classmethod
    def covering(cls, title: str, values: Sequence[float], *, smallest_step: float = 1e-9) -> "Axis":
        """An axis of about five round steps that holds every value."""
        low, high = min(values), max(values)
        rough_step = max((high - low or abs(high) or 1) / 5, smallest_step)
        power = 10.0 ** math.floor(math.log10(rough_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_step)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(title, [position * step for position in range(first, last + 1)])

    def place(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


def line_chart(points: Sequence[Point], x_axis: Axis, y_axis: Axis, *, diagonal: bool = False) -> str:
    placed = [(x_axis.place(x, LEFT, RIGHT), y_axis.place(y, BOTTOM, TOP)) for x, y in points]
    parts = _frame(x_axis, y_axis)
    if diagonal:
        parts.append(f'<path class="ideal" d="M{LEFT} {BOTTOM}L{RIGHT} {TOP}"/>')
    parts.append(f'<polyline class="curve" points="{" ".join(f"{x},{y}" for x, y in placed)}"/>')
    if len(points) <= MAX_MARKERS:
        parts += [
            f'<circle class="marker" cx="{left}" cy="{top}" r="3.5"><title>{x:.4g}, {y:.4g}</title></circle>'
            for (left, top), (x, y) in zip(placed, points, strict=True)
        ]
    name = escape(f"{y_axis.title} by {x_axis.title.lower()}")
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{name}">{"".join(parts)}</svg>'


def _frame(x_axis: Axis, y_axis: Axis) -> list[str]:
    parts = []
    for tick in y_axis.ticks:
        top = y_axis.place(tick, BOTTOM, TOP)
        parts.append(f'<path class="grid" d="M{LEFT} {top}H{RIGHT}"/>')
        parts.append(f'<text x="{LEFT - 8}" y="{top}" dy="4" text-anchor="end">{tick:g}</text>')
    for tick in x_axis.ticks:
        left = x_axis.place(tick, LEFT, RIGHT)
        parts.append(f'<text x="{left}" y="{BOTTOM + 18}" text-anchor="middle">{tick:g}</text>')
    across, upright = (LEFT + RIGHT) / 2, f"translate(12 {(TOP + BOTTOM) / 2}) rotate(-90)"
    parts.append(f'<text x="{across}" y="{HEIGHT - 6}" text-anchor="middle">{escape(x_axis.title)}</text>')
    parts.append(f'<text transform="{upright}" text-anchor="middle">{escape(y_axis.title)}</text>')
    return parts
