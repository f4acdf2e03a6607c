#!/usr/bin/env python3
"""An outside solver for Brink: CMA-ES on typed fields, with restarts. It needs the package `cmaes`.

docs/writing-solvers.md specifies the protocol.
"""

import json
import math
import sys
from typing import Any, NoReturn, TypedDict

import numpy as np
from cmaes import CMA  # type: ignore[import-untyped]

# The loss of a run that does not reach the predicate. No distance has this many bits.
UNREACHED = 300.0
# A search restarts after this many generations without a better point.
PATIENCE = 8


class Field(TypedDict):
    min: int
    max: int
    value: int


class Reading(TypedDict):
    distance: float | None


class ProblemEnded(Exception):
    """The predicate holds, its budget is spent, or the solver has given up."""


def send(message: object) -> None:
    print(json.dumps(message), flush=True)


def receive() -> Any:
    """Brink's next message. Brink closes the stream when it has no more problems."""
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    return json.loads(line)


def ask(request: object, answer: str) -> Any:
    """Sends a request, and gives the member `answer` of the reply."""
    send(request)
    reply = receive()
    if "end" in reply:
        raise ProblemEnded
    return reply[answer]


def loss(reading: Reading) -> float:
    distance = reading["distance"]
    return UNREACHED if distance is None else math.log2(1 + distance)


def moved(field: Field, origin: int, bits: float) -> int:
    """A coordinate is the signed logarithm of a step, so that steps of 1 and of 2**60 are both within reach."""
    step = round(math.copysign(2 ** min(abs(bits), 127) - 1, bits))
    return min(max(origin + step, field["min"]), field["max"])


def search(fields: list[Field], least: float, rng: np.random.Generator) -> NoReturn:
    """Restarts from the best point so far, each time at another scale, until the problem ends."""
    best = [field["value"] for field in fields]
    widest = max((field["max"] - field["min"]).bit_length() for field in fields)
    while True:
        origin, stale = best, 0
        # Older versions of cmaes need two dimensions.
        mean = np.zeros(max(len(fields), 2))
        optimiser = CMA(mean, sigma=rng.uniform(1, max(widest / 2, 2)), seed=int(rng.integers(2**32)))
        while stale < PATIENCE and not optimiser.should_stop():
            points = [optimiser.ask() for _ in range(optimiser.population_size)]
            batch = [list(map(moved, fields, origin, point)) for point in points]
            losses = [loss(reading) for reading in ask({"values": batch}, "readings")]
            # Of equal losses the shorter step wins, which leads back to inputs that reach the predicate.
            optimiser.tell([(point, own + 1e-12 * float(np.abs(point).sum())) for point, own in zip(points, losses)])
            stale += 1
            if min(losses) < least:
                best, least, stale = batch[losses.index(min(losses))], min(losses), 0


def main() -> None:
    receive()
    send({"hello": {"protocol": 1, "name": "cma-es"}})
    while True:
        problem = receive()["problem"]
        try:
            if fields := ask("fields", "fields"):
                search(fields, loss(problem["start"]), np.random.default_rng(problem["seed"]))
            ask("give-up", "end")
        except ProblemEnded:
            pass


if __name__ == "__main__":
    main()
