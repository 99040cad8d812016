"""A synthetic chest, of a build that varies with the seed."""

from dataclasses import dataclass

import numpy as np

from beamwright.phantoms.shapes import Space, paint

_SQUARENESS = 2.6  # A chest's section lies between an ellipse and a rectangle.
_WALL_MM = 16.0


@dataclass(frozen=True, eq=False)
class Thorax:
    space: Space
    half_width_mm: float  # Of the rib cage and its muscle
    half_depth_mm: float
    fat_mm: float
    lung_hu: float
    cage: np.ndarray
    organs: dict[str, np.ndarray]
    spine: np.ndarray
    trachea: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator, space: Space, build: float | None = None) -> "Thorax":
        """`build` runs from 0, slight, through 1, heavy, to 2, very heavy."""
        build = rng.uniform() if build is None else build
        width = float(128 + 36 * build + rng.uniform(-6, 6))
        depth = float(88 + 26 * build + rng.uniform(-6, 6))
        x, y, z = space.x, space.y, space.z
        narrowing = 1 - 0.12 * ((z - 30) / 120).clip(0) ** 2
        radius = (np.abs(x / width) ** _SQUARENESS + np.abs(y / depth) ** _SQUARENESS) ** (1 / _SQUARENESS)
        cage = (radius / narrowing - 1) * (width + depth) / 2
        size = float(rng.uniform(0.88, 1.12))
        heart_at = (rng.uniform(14, 30), -depth + _WALL_MM + 46 * size + rng.uniform(3, 14), rng.uniform(-55, -30))
        heart = space.ellipsoid(heart_at, (62 * size, 46 * size, 48 * size), -30)
        spine = space.ellipsoid((0, depth - 56), (20, 30))
        mediastinum = np.minimum(np.minimum(heart - 3, spine - 6), np.abs(x) - 8 - 14 * np.exp(-((y / 60) ** 2)))
        apex, base = float(rng.uniform(100, 125)), float(rng.uniform(-85, -60))
        organs = {"Heart": heart}
        for name, side in (("Lung_L", 1), ("Lung_R", -1)):
            dome = ((x - side * width * 0.45) / width) ** 2 + (y / depth / 1.6) ** 2
            ends = np.maximum(z - apex + 260 * dome, base - 8 * side - 130 * dome - z)
            organs[name] = np.maximum(np.maximum(cage + _WALL_MM, -mediastinum), np.maximum(ends, -side * x))
        organs["SpinalCord"] = space.ellipsoid((0, depth - 42), (6, 6))
        organs["Esophagus"] = np.maximum(space.ellipsoid((rng.uniform(-3, 9), depth - 95), (8, 6)), -100 - z)
        trachea = np.maximum(space.ellipsoid((-2, depth - 114), (8, 8)), 30 - z)
        fat = float(4 + 14 * build * rng.uniform(0.5, 1))
        return cls(space, width, depth, fat, float(rng.uniform(-830, -690)), cage, organs, spine, trachea)

    @property
    def trunk(self) -> np.ndarray:
        return self.cage - self.fat_mm

    def hounsfield(self, body: np.ndarray) -> np.ndarray:
        """The CT of this chest inside an outline, lying on a couch."""
        space = self.space
        values = np.full(space.shape, -1000, np.float32)
        below = space.y - (self.half_depth_mm + self.fat_mm + 6)
        paint(values, np.maximum(np.abs(np.abs(below - 12) - 11) - 1.2, np.abs(space.x) - 225), 100)
        paint(values, body, -80)
        paint(values, self.cage, 40)
        paint(values, np.maximum(np.abs(self.cage + 10) - 4, np.abs((space.z + 0.3 * space.y) % 26 - 13) - 6), 450)
        paint(values, np.minimum(self.organs["Lung_L"], self.organs["Lung_R"]), self.lung_hu + 0.5 * space.y)
        paint(values, self.spine, 330)
        paint(values, self.organs["SpinalCord"] - 3, 30)
        paint(values, self.trachea, -1000)
        return values

    def rois(self, body: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
        return {("BODY", "EXTERNAL"): body} | {(name, "ORGAN"): solid for name, solid in self.organs.items()}
