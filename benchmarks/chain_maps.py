"""Time the chain maps of a large ring on a smaller save, by phase.

    python benchmarks/chain_maps.py DIR CORNER [--maps M] [--components K] [--device D] [--memory G]

The ring to stem N lifts its dearest maps through stem N / 2 of the sphere. This lifts M random
classes as far as the stem CORNER, so a save to stem 200 shows the lifts of stem 300. Its sources
have fewer generators than those would. Every lift is checked, as in `actors products`.
"""

import argparse
import random
import time

import numpy as np

from actors.api.lifting import open_lifter
from actors.api.resolving import checked_machine
from steenrod.maps.wanted import WantedProducts, as_rows
from steenrod.ring.region import Region
from steenrod.ring.work import MapCosts
from steenrod.save.reader import Save


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("corner", type=int)
    parser.add_argument("--maps", type=int, default=300)
    parser.add_argument("--components", type=int, default=8)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory")
    options = parser.parse_args()
    save, rng, k = Save(options.directory), random.Random(0), options.components
    region, room = Region.finished(save), save.box.stem - options.corner
    places = [b for b in region if room - 10 < b.n <= room and b.s < 14 and save.rank(*b)]
    classes = rng.choices(places, k=options.maps)
    stems = [rng.randrange(options.corner - 12, options.corner + 1) for _ in classes]
    factors = [next(t for t in range(n + k, 0, -1) if save.rank(k, t)) for n in stems]
    wanted = WantedProducts(
        np.array(classes),
        as_rows([rng.randrange(1, 1 << save.rank(*b)) for b in classes], 64),
        np.array([(i, k, t, 0) for i, t in enumerate(factors)]),
    )
    machine = checked_machine(options.device, options.threads, options.memory)
    with open_lifter(region.resolution(save), save, region, machine) as lifter:
        costs, backend = MapCosts(lifter.target, lifter.target, lifter.kind), lifter.backend
        expected = costs.of(wanted, lifter.source_bytes).work.sum(axis=1)
        backend.exact_phases, last = True, time.perf_counter()
        for k, _ in enumerate(lifter.products(lifter.target, wanted)):
            phases = ", ".join(f"{name} {x:.2f}" for name, x in backend.phase_seconds.items())
            seconds, last = time.perf_counter() - last, time.perf_counter()
            print(
                f"component {k}: {seconds:.2f} s, forecast {expected[k]:.2f}; {phases}", flush=True
            )
            backend.phase_seconds.clear()


if __name__ == "__main__":
    main()
