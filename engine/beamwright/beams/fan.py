"""Ray tracing on a grid that fans out from the source.

Its planes lie at distances that grow by a constant ratio, the same ratio as between a cell's width and its distance.
So every cell is a small cube, and transport on it needs no geometry beyond each cell's mass thickness.
"""

from dataclasses import dataclass, replace

import numpy as np

from beamwright.beams.frame import SAD_MM, BeamFrame
from beamwright.beams.view import Window
from beamwright.compute import kernel
from beamwright.patient.anatomy import Medium
from beamwright.patient.grid import Grid

_NEAREST_MM = 300.0
_EMPTY_DENSITY = 1e-3


@kernel
def _interpolate(values: np.ndarray, k: float, j: float, i: float) -> float:
    """Trilinear, at indices that the caller has kept inside the array."""
    k0, j0, i0 = np.uint32(k), np.uint32(j), np.uint32(i)
    k1, j1, i1 = np.uint32(k0 + 1), np.uint32(j0 + 1), np.uint32(i0 + 1)
    dk, dj, di = k - np.float32(k0), j - np.float32(j0), i - np.float32(i0)
    a = values[k0, j0, i0] + di * (values[k0, j0, i1] - values[k0, j0, i0])
    b = values[k0, j1, i0] + di * (values[k0, j1, i1] - values[k0, j1, i0])
    c = values[k1, j0, i0] + di * (values[k1, j0, i1] - values[k1, j0, i0])
    d = values[k1, j1, i0] + di * (values[k1, j1, i1] - values[k1, j1, i0])
    near = a + dj * (b - a)
    return near + dk * (c + dj * (d - c) - near)


@kernel
def _sample_rays(padded: np.ndarray, source: np.ndarray, rays: np.ndarray, distances: np.ndarray) -> np.ndarray:
    out = np.zeros((len(distances), rays.shape[0], rays.shape[1]), np.float32)
    last_k, last_j, last_i = padded.shape[0] - 1, padded.shape[1] - 1, padded.shape[2] - 1
    for row in range(rays.shape[0]):
        for plane, distance in enumerate(distances):
            for column in range(rays.shape[1]):
                k = source[0] + distance * rays[row, column, 0]
                j = source[1] + distance * rays[row, column, 1]
                i = source[2] + distance * rays[row, column, 2]
                if 0 <= k < last_k and 0 <= j < last_j and 0 <= i < last_i:
                    out[plane, row, column] = _interpolate(padded, k, j, i)
    return out


@kernel
def _read(values: np.ndarray, points: np.ndarray, to_beam: np.ndarray, lattice: np.ndarray, power: int) -> np.ndarray:
    """Values at patient points, times (SAD / distance) to a power of 0 or 2. Zero beside the fan."""
    out = np.zeros(len(points), np.float32)
    first_column, first_row, first_plane, per_unit = lattice[0], lattice[1], lattice[2], lattice[3]
    one, inside = np.float32(1), np.float32(1.001)
    last_k = np.float32(values.shape[0]) - inside
    last_j, last_i = np.float32(values.shape[1]) - inside, np.float32(values.shape[2]) - inside
    block = 256
    ks, js, is_, scale = np.empty((4, block), np.float32)
    for start in range(0, len(points), block):
        chunk = points[start : start + block]
        for n in range(len(chunk)):  # Kept apart from the look-ups, so that it vectorises.
            x, y, z = chunk[n, 0], chunk[n, 1], chunk[n, 2]
            distance = to_beam[2, 0] * x + to_beam[2, 1] * y + to_beam[2, 2] * z + to_beam[2, 3]
            inverse = one / distance
            across = to_beam[0, 0] * x + to_beam[0, 1] * y + to_beam[0, 2] * z + to_beam[0, 3]
            along = to_beam[1, 0] * x + to_beam[1, 1] * y + to_beam[1, 2] * z + to_beam[1, 3]
            t = (distance - one) / (distance + one)
            u = t * t  # log(distance) is twice this series in t.
            series = t * (one + u * (np.float32(1 / 3) + u * (np.float32(1 / 5) + u * np.float32(1 / 7))))
            ks[n] = min(max((series + series) * per_unit - first_plane, np.float32(0)), last_k)
            js[n] = along * inverse * per_unit - first_row
            is_[n] = across * inverse * per_unit - first_column
            scale[n] = inverse * inverse if power else one
        for n in range(len(chunk)):
            if 0 <= js[n] <= last_j and 0 <= is_[n] <= last_i:
                out[start + n] = scale[n] * _interpolate(values, ks[n], js[n], is_[n])
    return out


@dataclass(frozen=True)
class Fan:
    """Arrays on it are indexed [plane, y, x]. Plane k spans distances from SAD exp(k step / SAD) onwards."""

    frame: BeamFrame
    window: Window
    step_mm: float
    planes: range

    @classmethod
    def through(cls, grid: Grid, frame: BeamFrame, window: Window, step_mm: float) -> "Fan":
        distance = frame.project(grid.corners_mm())[2].clip(_NEAREST_MM)
        first, last = np.log(np.array([distance.min(), distance.max()]) / SAD_MM) * SAD_MM / step_mm
        return cls(frame, window.snapped(step_mm), step_mm, range(int(first) - 2, int(last) + 2))

    @property
    def x_mm(self) -> np.ndarray:
        return np.arange(self.window.x1 + self.step_mm / 2, self.window.x2, self.step_mm)

    @property
    def y_mm(self) -> np.ndarray:
        return np.arange(self.window.y1 + self.step_mm / 2, self.window.y2, self.step_mm)

    @property
    def radius_mm(self) -> np.ndarray:
        return np.hypot(self.x_mm, self.y_mm[:, None])

    @property
    def distance_mm(self) -> np.ndarray:
        return SAD_MM * np.exp((np.array(self.planes) + 0.5) * self.step_mm / SAD_MM)

    def thickness_mm(self, grid: Grid, values: np.ndarray) -> np.ndarray:
        """A patient array at each cell's centre, times the cell's size."""
        source = grid.indices(self.frame.source_mm)
        ends = grid.indices(self.frame.unproject(self.x_mm, self.y_mm[:, None], np.array(SAD_MM)))
        rays = np.ascontiguousarray(np.moveaxis(ends, 0, -1) - source, np.float32)
        relative = (self.distance_mm / SAD_MM).astype(np.float32)
        padded = np.pad(values.astype(np.float32, copy=False), 1)
        sampled = _sample_rays(padded, (source + 1).astype(np.float32), rays, relative)
        sampled *= (relative * np.float32(self.step_mm))[:, None, None]
        return sampled

    def read(self, values: np.ndarray, points_mm: np.ndarray, inverse_square: bool = False) -> np.ndarray:
        """Interpolate an array on the fan at (n, 3) patient points."""
        axes = self.frame.axes * [[1], [1], [-1]] / SAD_MM
        to_beam = np.column_stack([axes, -axes @ self.frame.source_mm]).astype(np.float32)
        step = self.step_mm
        lattice = np.array([self.x_mm[0] / step, self.y_mm[0] / step, self.planes[0] + 0.5, SAD_MM / step], np.float32)
        return _read(values, np.ascontiguousarray(points_mm, np.float32), to_beam, lattice, 2 * inverse_square)


@kernel
def _depth_at_centres(thickness: np.ndarray, obliquity: np.ndarray) -> np.ndarray:
    depth = np.empty_like(thickness)
    so_far = np.zeros_like(obliquity)
    for plane in range(len(thickness)):
        for row in range(obliquity.shape[0]):
            for column in range(obliquity.shape[1]):
                step = thickness[plane, row, column] * obliquity[row, column]
                depth[plane, row, column] = so_far[row, column] + np.float32(0.5) * step
                so_far[row, column] += step
    return depth


@dataclass(frozen=True, eq=False)
class Trace:
    """Water-equivalent thickness of each cell of a fan, and depth of its centre."""

    fan: Fan
    thickness_mm: np.ndarray
    depth_mm: np.ndarray


def trace(grid: Grid, density: np.ndarray, frame: BeamFrame, window: Window, step_mm: float) -> Trace:
    """Trace a window's rays, keeping only the planes that hold matter and two on each side."""
    fan = Fan.through(grid, frame, window, step_mm)
    thickness = fan.thickness_mm(grid, density)
    filled = np.flatnonzero(thickness.max(axis=(1, 2)) > _EMPTY_DENSITY)
    kept = slice(max(filled[0] - 2, 0), filled[-1] + 3) if len(filled) else slice(0, 2)
    obliquity = np.hypot(1, fan.radius_mm / SAD_MM).astype(np.float32)
    thickness = thickness[kept].copy()
    return Trace(replace(fan, planes=fan.planes[kept]), thickness, _depth_at_centres(thickness, obliquity))


def depths_mm(medium: Medium, body: np.ndarray, frame: BeamFrame, point_mm: np.ndarray) -> tuple[float, float]:
    """A point's distance from the skin along its ray, and its water-equivalent depth."""
    step_mm = 0.5
    towards = frame.source_mm - point_mm
    distance = np.arange(step_mm / 2, np.linalg.norm(towards) - _NEAREST_MM, step_mm)
    samples = point_mm + distance[:, None] * towards / np.linalg.norm(towards)
    inside = distance[medium.grid.sample(body, samples) >= 0.5]
    return float(inside.max(initial=0)), float(medium.grid.sample(medium.density, samples).sum() * step_mm)
