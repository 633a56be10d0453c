"""The one module that steps PyBullet. It integrates queued cars and solves their contacts.

Forces are already in the velocities, so the world has no gravity and no ground. Each group is laid out afresh,
in a fixed order and with no cached contacts, which makes its result independent of everything solved before.
"""

import functools
import math
import struct
import threading
import weakref
from typing import Any

import numpy as np

from gt_race_env.files import silenced
from gt_race_env.physics.constants import CONTACT_INERTIA, TICK
from gt_race_env.physics.queue import (
    MOTION_COLUMNS,
    ORIENTATION,
    SPIN,
    VELOCITY,
    WALL_BIT,
    WALL_COLUMNS,
    WALL_HALF_SIZE,
    WALLS,
    ContactQueue,
)

# PyBullet multiplies the two bodies' values.
_FRICTION = 0.55  # 0.3 in a contact
_RESTITUTION = 0.45  # 0.2 in a contact
_PUSH_OUT_RATE = 6.0  # 1/s at which overlap is removed; far too slow to return more energy than the impact took
_LEAST_PUSH = 1e-9  # m/s; a smaller change of velocity is rounding
_STILL = (0.0, 0.0, 0.0)
_BODY_A, _BODY_B, _NORMAL_FORCE = 1, 2, 9  # in a contact point's tuple
_MOTION = struct.Struct(f"{WALLS}d")  # the quickest way to write a car's columns
_ROW_BYTES = MOTION_COLUMNS * np.dtype(float).itemsize
_CONNECTING = threading.Lock()

_Role = tuple[int, bool]  # of a car's body: its kind, and whether it is braced for a contact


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


class _Stage:
    """A PyBullet client, with the bodies that it has needed so far. Those that a group does not use are idle."""

    def __init__(self, models: np.ndarray) -> None:
        self._models, self._bullet = models, import_pybullet()
        self._client = client = connect(self._bullet.DIRECT)
        if client < 0:
            raise RuntimeError("PyBullet has no free client. Close unused envs, or batch races with vector_env.")
        self.close = weakref.finalize(self, self._bullet.disconnect, client)
        self._bullet.setPhysicsEngineParameter(
            deterministicOverlappingPairs=1, warmStartingFactor=0, physicsClientId=client
        )
        self._pools: dict[_Role | None, list[int]] = {}  # walls are under None
        self._masses: dict[int, float] = {}
        self._in_play: list[int] = []
        self._substeps = 0
        # The latest group:
        self._parts: list[Any] = []
        self._walls: list[tuple[int, int, slice, slice]] = []  # body, its car's row, and the columns of its pose
        self._cars: list[tuple[int, _Role, int]] = []  # body, role and rivals

    def step_at_wall(self, row: Any, motion: list[float], queue: ContactQueue, first: int) -> None:
        """Do what `step` does for one car and one wall, which most groups are, in less Python."""
        bullet, client = self._bullet, self._client
        if self._parts != [row[0]]:
            self._recast([row[0]])
        ((wall, _, position, orientation),), ((body, role, _),) = self._walls, self._cars
        bullet.resetBasePositionAndOrientation(wall, motion[position], motion[orientation], client)
        self._place(body, role, row[1], motion)
        bullet.setCollisionFilterGroupMask(body, -1, 1, 0, client)
        for _ in range(self._substeps):
            bullet.stepSimulation(client)
        queue.touched[first] = WALL_BIT if self._read(body, motion, queue, first) else 0

    def step(self, rows: list[Any], motions: list[list[float]], queue: ContactQueue, first: int) -> None:
        """Step a group by one tick, and write its results into the queue from row `first` on."""
        bullet, client = self._bullet, self._client
        if (parts := [row[0] for row in rows]) != self._parts:
            self._recast(parts)
        for wall, row, position, orientation in self._walls:
            bullet.resetBasePositionAndOrientation(wall, motions[row][position], motions[row][orientation], client)
        is_pair = len(rows) == len(self._in_play) == 2
        for row, (body, role, rivals) in enumerate(self._cars):
            self._place(body, role, rows[row][1], motions[row])
            if row or not is_pair:  # this drops the body's cached contacts, which is all that a pair has
                bullet.setCollisionFilterGroupMask(body, -1, 1 << row, rivals, client)
        if is_pair:  # only the other can push either
            for _ in range(self._substeps):
                bullet.stepSimulation(client)
            for row, (body, _, _) in enumerate(self._cars):
                pushed = self._read(body, motions[row], queue, first + row)
                queue.touched[first + row] = pushed << rows[1 - row][2]
            return
        bits = {body: 1 << row[2] for (body, _, _), row in zip(self._cars, rows, strict=True)}
        touched = dict.fromkeys(self._in_play, 0)
        for _ in range(self._substeps):
            bullet.stepSimulation(client)
            for point in bullet.getContactPoints(-1, -1, -2, -2, client):
                if point[_NORMAL_FORCE] > 0.0:
                    touched[point[_BODY_A]] |= bits.get(point[_BODY_B], WALL_BIT)
                    touched[point[_BODY_B]] |= bits.get(point[_BODY_A], WALL_BIT)
        for row, body in enumerate(bits):
            self._read(body, motions[row], queue, first + row)
            queue.touched[first + row] = touched[body]

    def _place(self, body: int, role: _Role, mass: float, motion: list[float]) -> None:
        bullet, client = self._bullet, self._client
        if self._masses.get(body) != mass:
            self._weigh(body, role, mass)
        bullet.resetBasePositionAndOrientation(body, motion[:ORIENTATION], motion[ORIENTATION:VELOCITY], client)
        bullet.resetBaseVelocity(body, motion[VELOCITY:SPIN], motion[SPIN:WALLS], client)

    def _read(self, body: int, before: list[float], queue: ContactQueue, row: int) -> bool:
        """Write a car's motion into the queue, and return whether anything has pushed it."""
        position, orientation = self._bullet.getBasePositionAndOrientation(body, self._client)
        velocity, spin = self._bullet.getBaseVelocity(body, self._client)
        _MOTION.pack_into(queue.motion, row * _ROW_BYTES, *position, *orientation, *velocity, *spin)
        return math.dist(velocity, before[VELOCITY:SPIN]) > _LEAST_PUSH

    def _recast(self, parts: list[Any]) -> None:
        """Choose a group's bodies and its time step, and idle the other bodies."""
        bullet, client = self._bullet, self._client
        taken: list[int] = []
        self._parts, self._walls, self._cars = parts, [], []
        for row, (_, _, _, walls, _) in enumerate(parts):
            for column in range(WALLS, WALLS + walls * WALL_COLUMNS, WALL_COLUMNS):
                wall, middle = self._take(None, taken), column + ORIENTATION
                self._walls.append((wall, row, slice(column, middle), slice(middle, column + WALL_COLUMNS)))
                bullet.setCollisionFilterGroupMask(wall, -1, 0, 1 << row, client)  # a wall for this car only
        for kind, braced, rivals, _, _ in parts:
            self._cars.append((self._take((kind, braced), taken), (kind, braced), rivals))
        if not self._walls:
            bullet.setCollisionFilterGroupMask(taken[0], -1, 1, self._cars[0][2], client)
        for body in self._in_play:
            if body not in taken:
                bullet.setCollisionFilterGroupMask(body, -1, 0, 0, client)
                bullet.resetBaseVelocity(body, _STILL, _STILL, client)
        self._in_play = taken
        if self._substeps != (substeps := parts[0][-1]):
            self._substeps, time_step = substeps, TICK / substeps
            push_out = _PUSH_OUT_RATE * time_step
            bullet.setPhysicsEngineParameter(time_step, erp=push_out, contactERP=push_out, physicsClientId=client)

    def _take(self, role: _Role | None, taken: list[int]) -> int:
        pool = self._pools.setdefault(role, [])
        for body in pool:
            if body not in taken:
                break
        else:
            body = self._new_body(role)
            pool.append(body)
        taken.append(body)
        return body

    def _new_body(self, role: _Role | None) -> int:
        bullet, client = self._bullet, self._client
        half_size = WALL_HALF_SIZE if role is None else self._models["half_size"][role[0]].tolist()
        box = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half_size, physicsClientId=client)
        # Maximal coordinates are cheaper, but keep a stale inertia after a pose reset, which only a wall can bear.
        body = bullet.createMultiBody(role is not None, box, useMaximalCoordinates=role is None, physicsClientId=client)
        dynamics: dict[str, Any] = {"lateralFriction": _FRICTION, "restitution": _RESTITUTION}
        if role is not None:
            dynamics |= {"maxJointVelocity": 1e4, "linearDamping": 0, "angularDamping": 0}
        bullet.changeDynamics(body, -1, physicsClientId=client, **dynamics)
        return int(body)

    def _weigh(self, body: int, role: _Role, mass: float) -> None:
        kind, braced = role
        inertia = self._models["inertia"][kind].tolist()
        if braced:
            inertia[:2] = CONTACT_INERTIA, CONTACT_INERTIA
        self._bullet.changeDynamics(body, -1, mass=mass, localInertiaDiagonal=inertia, physicsClientId=self._client)
        self._masses[body] = mass


class ContactSolver:
    """Solves a queue. It opens its PyBullet clients when they are first needed."""

    def __init__(self, models: np.ndarray) -> None:
        self._models = models
        # Idle bodies slow every step down, so the two commonest groups each have a stage of their own.
        self._stages: dict[int, _Stage] = {}  # by the count of cars in a group of two bodies, or else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return ContactSolver, (self._models,)  # a client's id means nothing in a copy

    def close(self) -> None:
        while self._stages:
            self._stages.popitem()[1].close()

    def solve(self, queue: ContactQueue, count: int) -> None:
        """Step every group in the first `count` rows by one tick."""
        rows, motions = queue.rows[:count].tolist(), queue.motion[:count].tolist()
        first = 0
        while first < count:
            _, _, _, size, bodies = row = rows[first]
            key = size if bodies == 2 else 0
            stage = self._stages.get(key) or self._stages.setdefault(key, _Stage(self._models))
            if key == 1:
                stage.step_at_wall(row, motions[first], queue, first)
            else:
                stage.step(rows[first : first + size], motions[first : first + size], queue, first)
            first += size
