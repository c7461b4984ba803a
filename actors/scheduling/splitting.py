"""Whether to share a sweep among workers that would otherwise idle.

Only its contractions are shared. The solves stay with the factorisations, on the worker that leads.
"""

from collections.abc import Sequence

import msgspec

from actors.core.tasks import Kind, Task
from actors.scheduling.seats import LINK_BYTES_PER_SECOND, MESSAGE_SECONDS, Seat

WORTHWHILE = 0.8  # of the time of the whole sweep
MESSAGES_PER_LEVEL = 4
MOST_PARTS = 8  # past this the solves, which are not shared, take most of the time


def best_parts(window: Task, seats: Sequence[Seat]) -> tuple[float, int]:
    """The seconds of one level's contraction in equal parts, and how many parts are best."""
    fastest = sorted(seats, key=lambda seat: seat.pace * seat.prices.whole_box)[:MOST_PARTS]
    times = []
    for parts, seat in enumerate(fastest, 1):
        part = msgspec.structs.replace(window, kind=Kind.CONTRACT, parts=parts)
        times.append((seat.prices.own_seconds(part) * seat.pace + parts * MESSAGE_SECONDS, parts))
    return min(times)


def pays_to_split(window: Task, leader: Seat, idle: Sequence[Seat]) -> bool:
    """`idle` includes the leader."""
    prices, fused = leader.prices, leader.quote(window).seconds
    contract = msgspec.structs.replace(window, kind=Kind.CONTRACT)
    levels, alone = prices.levels(window), prices.own_seconds(contract) * leader.pace
    # At every level the residual goes up to the coordinator, and down again for the solve.
    traffic = 2 * prices.bytes_of_result(contract) / LINK_BYTES_PER_SECOND
    traffic += MESSAGES_PER_LEVEL * MESSAGE_SECONDS
    wanted = (1 - WORTHWHILE) * fused / levels + traffic
    return alone > wanted and alone - best_parts(window, idle)[0] > wanted
