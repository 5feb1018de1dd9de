"""The diagram of a tensor network."""

import math
import textwrap
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.report.plots.canvas import GREY, PLAIN, colour, panels, plain
from latent_tensor.report.plots.positions import positions
from latent_tensor.tensors import Format, TensorNetwork
from latent_tensor.tensors.networks.factors import nodes_of
from latent_tensor.tensors.networks.pairs import Outline, holders, leg_sizes, outline

_MAX_CORES = 2500
_INK, _INTERNAL = "#39414d", "#5d6775"
# In the distance between neighbours: a core's radius, an open leg, its label, and parallels' gap.
_RADIUS, _LEG, _LABEL, _BEND = 0.16, 0.45, 0.5, 0.4
_LINE_LETTERS = 11  # of a label, which then stays clear of the next
_INCHES, _MOST_INCHES = 0.95, 16  # of that distance, and of the figure
_POINTS, _LEGIBLE = 9.5, 0.45  # text at full size, and the share of that below which it is left out
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)


class _Bond(NamedTuple):
    ends: tuple[int, int]
    leg: Hashable
    labelled: bool  # of a hyperedge's spokes, only one is


@dataclass(frozen=True)
class _Pen:
    """Draws at complex places. Marks shrink with the picture's `scale`, but do not grow."""

    ax: Any
    scale: float

    @property
    def zoom(self) -> float:
        return min(1.0, 1.25 * self.scale)

    def line(self, places: Any, width: float, ink: str, style: str = "-") -> None:
        x, y = np.real(places), np.imag(places)
        self.ax.plot(x, y, style, color=ink, linewidth=max(0.3, width * self.zoom), zorder=1)

    def discs(self, places: np.ndarray, radius: float, inks: Any) -> None:
        from matplotlib.collections import PatchCollection
        from matplotlib.patches import Circle

        circles = [Circle((x.real, x.imag), radius / max(1, self.scale)) for x in places]
        self.ax.add_collection(PatchCollection(circles, facecolors=inks, linewidths=0, zorder=2))

    def text(self, place: complex, text: str, ink: str, away: complex = 0) -> None:
        """Centred, or beside the place in the direction `away`."""
        if self.zoom >= _LEGIBLE:
            self.ax.text(
                place.real,
                place.imag,
                text,
                color=ink,
                size=_POINTS * self.zoom,
                ha=("center", "left", "right")[round(away.real)],
                va=("center_baseline", "bottom", "top")[round(away.imag)],
                multialignment="center",
                bbox=None if ink == "white" else {"boxstyle": "round,pad=0.12", "color": "white"},
                **PLAIN,
            )


def plot_network(network: Format, *, ax: Any = None) -> Any:
    """Draw any format as numbered cores, joined by bonds whose width grows with their rank.

    An open leg shows its mode's name and size. Cores without one are grey, a dot joins a leg that
    is shared further, and a bond of rank one is dotted.
    """
    nodes = _outline(network)
    n_cores = as_count(len(nodes), "The number of cores drawn", 1, _MAX_CORES)
    sizes, (n_vertices, bonds, stems) = leg_sizes(nodes), _graph(nodes)
    is_open = [any(leg in stems for leg in legs) for legs, _ in nodes]
    pairs = [bond.ends for bond in bonds]
    places, outwards = positions(n_vertices, pairs, root=-1 if is_open[-1] else n_cores - 1)
    curves = _curves(places, pairs)
    taken: list[list[complex]] = [[] for _ in places]
    for (first, second), curve in zip(pairs, curves, strict=True):
        taken[first].append(curve[1] - curve[0])
        taken[second].append(curve[-2] - curve[-1])
    ways = {m: _free_way(taken[stems[m]], outwards[stems[m]]) for m in sorted(stems)}
    ends = {m: places[stems[m]] + _LEG * way for m, way in ways.items()}

    pen = _pen(ax, np.append(places, [ends[m] + _LABEL * way for m, way in ways.items()]))
    middles = Counter(np.round([curve[len(curve) // 2] for curve in curves], 1).tolist())
    marks = [*places, *(crossing for crossing, count in middles.items() if count > 1)]
    for (_, leg, labelled), curve in zip(bonds, curves, strict=True):
        width = 1.2 if leg in stems else min(1.2 + 0.9 * math.log2(sizes[leg]), 8)
        pen.line(curve, width, _INK if leg in stems else GREY, ":" if sizes[leg] == 1 else "-")
        if labelled and pen.zoom >= _LEGIBLE:
            marks.append(_free_spot(curve, marks))
            pen.text(marks[-1], f"{sizes[leg]:,}", _INK)
    for m, way in ways.items():
        pen.line([places[stems[m]], ends[m]], 1.2, _INK)
        pen.text(ends[m] + 0.04 * way, f"{_name(network, m)}\n{sizes[m]:,}", _INK, way)
    pen.discs(places[:n_cores], _RADIUS, [colour(0) if x else _INTERNAL for x in is_open])
    pen.discs(places[n_cores:], _RADIUS / 2.2, _INK)
    for core in range(n_cores):
        pen.text(places[core], str(core), "white")
    return pen.ax


def _graph(nodes: Outline) -> tuple[int, list[_Bond], dict[int, int]]:
    """The number of cores and dots, the lines between them, and where each open leg starts."""
    n_vertices, bonds, stems = len(nodes), [], {}
    for leg, cores in holders(legs for legs, _ in nodes).items():
        vertex, is_bond = cores[0], isinstance(leg, str)
        if len(cores) > 1 + is_bond:
            vertex, n_vertices = n_vertices, n_vertices + 1
        bonds += [_Bond((vertex, x), leg, is_bond and x == cores[-1]) for x in cores if x != vertex]
        if isinstance(leg, int):
            stems[leg] = vertex
    return n_vertices, bonds, stems


def _outline(network: Any) -> Outline:
    if not isinstance(network, Format):
        raise ValueError(f"A diagram needs a tensor in one of the formats, not {network!r:.60}.")
    if nodes_of(network) is None:
        return ((tuple(range(network.order)), network.shape),)
    return outline(TensorNetwork.from_format(network).nodes)


def _name(network: Format, mode: int) -> str:
    name = network.labels[mode].name if network.labels else None
    text = f"mode {mode}" if name is None else str(name)
    return "\n".join(map(plain, textwrap.wrap(text, _LINE_LETTERS, max_lines=3, placeholder="…")))


def _curves(places: np.ndarray, pairs: list[tuple[int, int]]) -> list[np.ndarray]:
    """Points along each bond. Those between the same two cores bend apart."""
    counts, seen, along = Counter(pairs), Counter[tuple[int, int]](), np.linspace(0, 1, 21)
    curves = []
    for pair in pairs:
        start, end = places[list(pair)]
        bend = _BEND * (seen[pair] - (counts[pair] - 1) / 2)
        curves.append(start + (end - start) * (along + 4j * bend * along * (1 - along)))
        seen[pair] += 1
    return curves


def _free_way(taken: list[complex], wanted: complex) -> complex:
    """The direction nearest that wanted, of those well clear of a vertex's lines. It is taken."""
    choices = wanted * _DIRECTIONS
    gaps = abs(np.angle(choices[:, None] / np.array(taken, complex))).min(axis=1, initial=1.0)
    taken.append(choices[np.argmax(gaps.round(1) + 0.01 * _DIRECTIONS.real)])
    return complex(taken[-1])


def _free_spot(curve: np.ndarray, marks: list[complex]) -> complex:
    """The middle of a bond, or a point off it if a core or another bond's rank is there."""
    spots = curve[[10, 8, 12, 6, 14]]
    return complex(spots[abs(spots[:, None] - marks).min(axis=1, initial=0.25).argmax()])


def _pen(ax: Any, places: np.ndarray) -> _Pen:
    """Bare axes that hold the places, at one scale in both directions."""
    points, margin = np.column_stack([places.real, places.imag]), 0.4
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    inches = (high - low) * min(_INCHES, _MOST_INCHES / max(high - low))
    (ax,) = panels(ax, 1, (max(inches[0], 1), max(inches[1], 1)))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    room = ax.get_position(original=True).size * ax.figure.bbox.size / ax.figure.dpi
    return _Pen(ax, min(room / (high - low)) / _INCHES)
