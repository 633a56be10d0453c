"""The one module that steps PyBullet. It integrates queued cars and solves their contacts.

Forces are already in the velocities, so the world has no gravity and no ground. Each group is laid out afresh,
in a fixed order and with no cached contacts, which makes its result independent of everything solved before.
"""

import functools
import threading
import weakref
from typing import Any

import numpy as np

from gt_race_env.files import silenced
from gt_race_env.physics.constants import TICK
from gt_race_env.physics.queue import (
    LEFT_WALL,
    MOTION_COLUMNS,
    ORIENTATION,
    PLAIN_STEP,
    POSITION,
    RIGHT_WALL,
    SPIN,
    VELOCITY,
    WALL_BIT,
    WALL_HALF_SIZE,
    ContactQueue,
)

# PyBullet multiplies the two bodies' values.
_FRICTION = 0.55  # 0.3 in a contact
_RESTITUTION = 0.45  # 0.2 in a contact
_CONTACT_INERTIA = 1e5  # kg m² in roll and pitch during a contact tick, so that boxes do not trip over each other
_PUSH_OUT_RATE = 6.0  # 1/s at which overlap is removed; far too slow to return more energy than the impact took
_STILL = (0.0, 0.0, 0.0)
_BODY_A, _BODY_B, _NORMAL_FORCE = 1, 2, 9  # in a contact point's tuple
_CONNECTING = threading.Lock()

_Shape = tuple[float, tuple[float, ...], tuple[float, ...]]  # mass, half size, inertia


@functools.cache
def import_pybullet() -> Any:
    """PyBullet, without the banner that it prints from C on import."""
    with silenced(2):
        import pybullet
    return pybullet


def connect(mode: int, **options: str) -> int:
    """Open a client. It is never client 0, where the user's own PyBullet calls go by default."""
    bullet = import_pybullet()
    with _CONNECTING:
        spare = bullet.connect(bullet.DIRECT)  # takes 0 if that is free
        client = bullet.connect(mode, **options)
        if spare >= 0:
            bullet.disconnect(spare)
    return int(client)


class ContactSolver:
    """Owns a PyBullet client, which it opens at the first contact."""

    def __init__(self, models: np.ndarray) -> None:
        self._models = models
        self._true_shapes: list[_Shape] = [
            (float(model["mass"]), tuple(model["half_size"].tolist()), tuple(model["inertia"].tolist()))
            for model in models
        ]
        self._contact_shapes: list[_Shape] = [
            (mass, half_size, (_CONTACT_INERTIA, _CONTACT_INERTIA, yaw_inertia))
            for mass, half_size, (_, _, yaw_inertia) in self._true_shapes
        ]
        self._client: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ContactSolver, (self._models,)  # a client's id means nothing in a copy

    def close(self) -> None:
        if self._client is not None:
            self._disconnect()
            self._client = None

    def solve(self, queue: ContactQueue, count: int) -> None:
        """Step every group in the first `count` rows by one tick."""
        if self._client is None:
            self._connect()
        rows, motions = queue.rows[:count].tolist(), queue.motion[:count].tolist()
        moved: list[tuple[float, ...]] = []
        touched: list[int] = []
        while (first := len(moved)) < count:
            *_, size, substeps = rows[first]
            bodies = self._lay_out(rows[first : first + size], motions[first : first + size], substeps != PLAIN_STEP)
            touched += self._step(bodies, max(substeps, 1))
            for body in bodies:
                position, orientation = self._bullet.getBasePositionAndOrientation(body, self._client)
                velocity, spin = self._bullet.getBaseVelocity(body, self._client)
                moved.append(position + orientation + velocity + spin)
        queue.motion[:count, :LEFT_WALL] = moved
        queue.touched[:count] = touched

    def _connect(self) -> None:
        self._bullet = bullet = import_pybullet()
        client = connect(bullet.DIRECT)
        if client < 0:
            raise RuntimeError("PyBullet has no free client. Close unused envs, or batch races with vector_env.")
        self._client = client
        self._disconnect = weakref.finalize(self, bullet.disconnect, client)
        bullet.setPhysicsEngineParameter(deterministicOverlappingPairs=1, warmStartingFactor=0, physicsClientId=client)
        self._pools: dict[_Shape | None, list[int]] = {}  # walls are under None
        self._in_play: list[int] = []
        self._substeps = 0

    def _new_body(self, shape: _Shape | None) -> int:
        bullet, client = self._bullet, self._client
        mass, half_size, inertia = shape or (0.0, WALL_HALF_SIZE, _STILL)
        box = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half_size, physicsClientId=client)
        # Maximal coordinates are cheaper, but keep a stale inertia after a pose reset, which only a wall can bear.
        body = bullet.createMultiBody(mass, box, useMaximalCoordinates=shape is None, physicsClientId=client)
        dynamics: dict[str, Any] = {"lateralFriction": _FRICTION, "restitution": _RESTITUTION}
        if shape is not None:
            dynamics |= {"localInertiaDiagonal": inertia, "mass": mass, "maxJointVelocity": 1e4}
            dynamics |= {"linearDamping": 0, "angularDamping": 0}
        bullet.changeDynamics(body, -1, physicsClientId=client, **dynamics)
        return int(body)

    def _take(self, shape: _Shape | None, taken: list[int]) -> int:
        pool = self._pools.setdefault(shape, [])
        for body in pool:
            if body not in taken:
                break
        else:
            body = self._new_body(shape)
            pool.append(body)
        taken.append(body)
        return body

    def _lay_out(self, rows: list[Any], motions: list[list[float]], in_contact: bool) -> dict[int, int]:
        """Place a group's walls, then its cars. Returns each car's body with its bit."""
        client = self._client
        set_pose = self._bullet.resetBasePositionAndOrientation
        set_velocity = self._bullet.resetBaseVelocity
        set_filter = self._bullet.setCollisionFilterGroupMask  # this also drops the body's cached contacts
        taken: list[int] = []
        for (car, _, left_wall, right_wall, _, _), motion in zip(rows, motions, strict=True):
            for placed, start, end in ((left_wall, LEFT_WALL, RIGHT_WALL), (right_wall, RIGHT_WALL, MOTION_COLUMNS)):
                if placed:
                    wall = self._take(None, taken)
                    set_pose(wall, motion[start : start + ORIENTATION], motion[start + ORIENTATION : end], client)
                    set_filter(wall, -1, 0, 1 << car, client)  # a tangent is a wall for this car only
        shapes = self._contact_shapes if in_contact else self._true_shapes
        bodies = {}
        for (car, rivals, _, _, _, _), motion in zip(rows, motions, strict=True):
            body = self._take(shapes[car], taken)
            bodies[body] = 1 << car
            set_pose(body, motion[POSITION:ORIENTATION], motion[ORIENTATION:VELOCITY], client)
            set_velocity(body, motion[VELOCITY:SPIN], motion[SPIN:LEFT_WALL], client)
            set_filter(body, -1, 1 << car, rivals, client)
        for body in self._in_play:
            if body not in taken:
                set_filter(body, -1, 0, 0, client)
                set_velocity(body, _STILL, _STILL, client)
        self._in_play = taken
        return bodies

    def _step(self, bodies: dict[int, int], substeps: int) -> list[int]:
        """Run one tick, and return the mask of what each body pressed against."""
        bullet, client = self._bullet, self._client
        if substeps != self._substeps:
            self._substeps, time_step = substeps, TICK / substeps
            push_out = _PUSH_OUT_RATE * time_step
            bullet.setPhysicsEngineParameter(time_step, erp=push_out, contactERP=push_out, physicsClientId=client)
        touched = dict.fromkeys(bodies, 0)
        for _ in range(substeps):
            bullet.stepSimulation(client)
            for point in bullet.getContactPoints(-1, -1, -2, -2, client):
                if point[_NORMAL_FORCE] > 0.0:
                    for body, other in ((point[_BODY_A], point[_BODY_B]), (point[_BODY_B], point[_BODY_A])):
                        if body in touched:
                            touched[body] |= bodies.get(other, WALL_BIT)
        return list(touched.values())
