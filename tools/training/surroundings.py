"""Synthetic anatomy around a lesion: walls, vessels, airways, collapsed lung and other lesions."""

import numpy as np


class Surroundings:
    """Paints on a canvas around the lesion's `mask`."""

    def __init__(self, canvas, mask, tissue_hu):
        self.canvas, self.mask, self.tissue_hu = canvas, mask, tissue_hu
        self.points = canvas.points(np.argwhere(mask))
        self.centre = self.points.mean(axis=0)
        self.size_mm = float(np.ptp(self.points, axis=0)[1:].max() + canvas.spacing[1])
        self.blood_hu = canvas.between(30, 60) if canvas.chance(0.55) else canvas.between(90, 300)

    def edge(self, heading):
        """The lesion's farthest point in a direction."""
        return self.points[(self.points @ heading).argmax()]

    def vessels(self, count):
        """Vessels and airways that run into the lesion or past it."""
        canvas = self.canvas
        for _ in range(count):
            heading = canvas.heading()
            start = self.edge(heading)
            radius = min(0.22 * self.size_mm, 0.6 + canvas.random.exponential(0.5 + self.size_mm / 45))
            run = (heading + 0.8 * canvas.heading()) * self.size_mm * canvas.between(0.4, 1)
            if canvas.chance(0.4):
                start = start + heading * radius * canvas.between(0, 4)
                run = np.cross(heading, canvas.heading()) * self.size_mm
                start, run = start - run, 2 * run
            canvas.tube(start, start + run, radius, self.blood_hu, self.mask)
            if radius > 2 and canvas.chance(0.25):
                canvas.tube(start, start + run, radius - 1, -950, self.mask)

    def neighbour(self):
        """Another lesion, solid or ground glass, that touches this one or nearly."""
        canvas, heading = self.canvas, self.canvas.heading(1.5)
        radius = self.size_mm * canvas.between(0.12, 0.5)
        centre = self.edge(heading) + heading * (radius + canvas.between(0, 3 + 0.1 * self.size_mm))
        outside = canvas.distance(centre) - radius * (1 + 0.12 * canvas.waves(radius / 2))
        hu = self.tissue_hu if canvas.chance(0.75) else canvas.between(-650, -350)
        canvas.paint(canvas.share(outside) * ~self.mask, np.maximum(canvas.hu, hu + canvas.noise(20)))

    def collapse(self):
        """A ragged wedge of airless or inflamed lung that leads away from the lesion."""
        canvas, heading = self.canvas, self.canvas.heading()
        tip = self.edge(heading)
        depth = canvas.along(heading, tip)
        aside = np.sqrt(np.maximum(canvas.distance(tip) ** 2 - depth**2, 0))
        width = self.size_mm * canvas.between(0.05, 0.2) + canvas.between(0, 0.5) * depth
        outside = np.maximum(aside - width, -depth - 0.2 * self.size_mm)
        outside += self.size_mm * canvas.between(0.03, 0.1) * canvas.waves(1 + self.size_mm / 20)
        hu = self.tissue_hu - canvas.random.exponential(130)
        canvas.paint(canvas.share(outside) * ~self.mask, np.maximum(canvas.hu, hu + canvas.noise(20)))

    def wall(self, kind, overlap, invasion_mm):
        """Paint a chest wall, mediastinum or diaphragm that reaches `overlap` of the lesion's size past its edge.

        With a negative overlap there is lung between the two. The lesion ends `invasion_mm` deep in the wall.
        Returns each voxel's depth beyond that limit.
        """
        canvas = self.canvas
        heading, bend = {
            "chest": (canvas.heading(0.5), 1 / max(canvas.between(40, 160), 0.9 * self.size_mm)),
            "mediastinum": (canvas.heading(0.35), canvas.between(-1 / 35, 1 / 150)),
            "diaphragm": (canvas.heading(4), -1 / canvas.between(50, 200)),
        }[kind]
        height = canvas.along(heading, self.centre)
        depth = height + bend / 2 * (canvas.distance(self.centre) ** 2 - height**2)
        depth += canvas.between(0, 5 if kind == "mediastinum" else 1.5) * canvas.waves(canvas.between(10, 22))
        depth -= float(depth[self.mask].max()) - overlap * self.size_mm
        tissue = getattr(self, f"_{kind}")(depth, heading)
        if np.count_nonzero(self.mask & (depth < invasion_mm)) < np.count_nonzero(self.mask) / 2:
            return np.full(canvas.shape, -np.inf, np.float32)  # Such a wall would swallow the lesion.
        self.mask = self.mask & (depth < invasion_mm)
        # Dense voxels on the lesion's rim become wall too, or a dark seam would part the two.
        share = canvas.share(-depth) * ~(self.mask & (canvas.hu > self.tissue_hu - 60))
        canvas.paint(share, np.where(self.mask, self.tissue_hu, tissue) + canvas.noise(canvas.between(0, 25)))
        return depth - invasion_mm

    def _chest(self, depth, heading):
        canvas = self.canvas
        muscle, fat = self.tissue_hu + canvas.between(-25, 25), canvas.between(-120, -60)
        layers = np.cumsum([canvas.between(0, 3), canvas.between(5, 12), canvas.between(1, 6), canvas.between(5, 25)])
        lining = canvas.between(fat, muscle)
        profile = [lining, muscle, muscle, fat, muscle, muscle, fat]
        steps = [layers[0], layers[0] + 1.5, layers[1], layers[2], layers[2] + 2, layers[3], layers[3] + 2]
        marbled = depth * (1 + 0.3 * canvas.waves(9))
        hu = np.interp(marbled, steps, profile).astype(np.float32)
        course = np.cross(heading, np.cross(np.array((1, 0, 0)) + 0.6 * canvas.heading(), heading))
        pitch = canvas.between(22, 32)
        across = (canvas.along(course / np.linalg.norm(course)) + canvas.between(0, pitch)) % pitch - pitch / 2
        rib = np.hypot(across / 1.6, depth - canvas.between(5, 8)) - canvas.between(3, 4.5)
        return hu + np.clip(0.5 - rib / 1.5, 0, 1) * (canvas.between(250, 700) - hu)

    def _mediastinum(self, depth, heading):
        canvas = self.canvas
        organs = canvas.waves(canvas.between(7, 20))
        fat = canvas.between(-110, -20)
        hu = fat + np.clip(5 * np.abs(organs) - canvas.between(-0.5, 2), 0, 1) * (self.blood_hu - fat)
        if canvas.chance(0.4):
            hu -= 1000 * np.clip(6 * (organs - 1.5), 0, 1) * (depth > 3)
        return hu

    def _diaphragm(self, depth, heading):
        return self.tissue_hu + self.canvas.between(-15, 60)
