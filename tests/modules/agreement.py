"""Three ways to the ranks of a module. As a script, a campaign over random modules:

python -m tests.modules.agreement COUNT
"""

import sys
import tempfile
from pathlib import Path

from actors import resolve
from steenrod.checks.deep import verify_deep
from steenrod.grading import Box
from steenrod.modules.algebras import algebra_name
from steenrod.save.reader import Save
from steenrod.tensor.ranks import tensor_ranks
from tests import naive
from tests.modules.random_modules import random_module


class Routes:
    def __init__(self, directory):
        self._directory = directory

    def sphere(self, profile, stem):
        directory = self._directory / algebra_name(profile)
        resolve(
            "S_2",
            stem,
            max_s=stem // 2 + 3,
            over=profile,
            save=directory,
            device="cpu",
            progress=False,
        )
        return directory

    def resolved(self, module, box):
        directory = self._directory / module.fingerprint
        resolve(
            module,
            box.stem,
            max_s=box.max_s,
            save=directory,
            device="cpu",
            progress=False,
            threads=1,
        )
        save = Save(directory)
        assert not verify_deep(save, module, box, full=True).problems
        return {(b.n, b.s): rank for b, rank in save.ranks().items() if rank and b in box}

    def tensored(self, module, profile, box, sphere_stem):
        ranks = tensor_ranks(module, self.sphere(profile, sphere_stem), box.stem, box.max_s)
        return {place: rank for place, rank in ranks.items() if rank}

    def disagreement(self, module, naive_stems, stems):
        """The first (n, s) at which two routes differ. Stems count from the bottom cell."""
        box = Box(module.bottom + stems, stems // 2 + 2)
        fast = self.resolved(module, box)
        slow = naive.of_module(module, module.bottom + naive_stems, naive_stems // 2 + 2)
        corner = {(n, s): r for (n, s), r in fast.items() if n <= slow.stem and s <= slow.max_s}
        tensored = self.tensored(module, module.profile, box, stems)
        differences = (fast.items() ^ tensored.items()) | (corner.items() ^ slow.ranks().items())
        return min(differences)[0] if differences else None


def campaign(count):
    failures = 0
    with tempfile.TemporaryDirectory() as directory:
        routes = Routes(Path(directory))
        for seed in range(count):
            module = random_module(seed)
            place = routes.disagreement(module, naive_stems=24, stems=50)
            failures += place is not None
            print(module, f"DIFFERS at {place}" if place else "agrees", flush=True)
    print(f"{failures} of {count} modules disagree")
    return failures


if __name__ == "__main__":
    sys.exit(1 if campaign(int(sys.argv[1])) else 0)
