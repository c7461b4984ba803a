"""Left multiplication by each algebra generator, as a sparse matrix over the Milnor basis.

Let T = Q(E) P(R). It occurs in Q_k S if k is in E and S is T without Q_k, with the sign of moving
Q_k to its place.

For P^s_t, choose a set K of k with k + t in E, and numbers x_j, so that the p^k and the p^j x_j add
up to p^s. Then S has Q_k in place of each Q_(k+t), and x_j moved from slot t + j to slot j, except
that x_0 goes. The coefficient is the sign of sorting those Q's, times each binomial (r_(t+j), x_j).

A *table by rows* is of int32s. It says where in itself each target's entries start, and where the
last one's end. An entry has a source above a coefficient, and those of one target ascend.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Int32s, Ints
from steenrod.device.residue_jobs import FACTOR_BITS
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import bit_count


class WordFields(NamedTuple):
    """How to take a word apart."""

    p: int
    shifts: Ints  # by slot, from 1, with zeros beyond the last
    masks: Ints
    binomials: Bits  # mod p


@portable
def position(words: Ints, first: int, count: int, word: int) -> int:
    """The last place that holds at most this word, in an ascending run of words."""
    low = first
    while count > 1:
        half = count >> 1
        low += half * (words[low + half] <= word)
        count -= half
    return low - first


@kernel
def _sources(fields: WordFields, s: int, t: int, target: int, found: Ints, x: Ints) -> int:
    """List each word S and the coefficient of the target in g S, and return how many there are."""
    p, shifts, count = fields.p, fields.shifts, 0
    if s < 0:
        bit = 1 << t - 1
        found[0, 0], found[0, 1] = target - bit, p - 1 if bit_count(target & bit - 1) & 1 else 1
        return 1 if target & bit else 0
    qs = target & (1 << shifts[1]) - 1
    movable = qs >> t & (2 << s) - 1
    for moved in range(movable + 1):
        if moved & ~movable or moved & qs & ~(moved << t):
            continue
        left, power, kept, swaps = 0, 1, qs & ~(moved << t), 0
        for k in range(s + 1):
            if moved >> k & 1:  # Q_k passes the Q's that stay between k and k + t
                left -= power
                swaps += bit_count(kept >> k & (1 << t) - 1)
            left += power * (k == s)
            power *= p
        source, j = target - qs + kept + moved, 0
        # An odometer over x_1, x_2, ...; x_0 is whatever they leave.
        while left >= 0 and j <= s:
            x[0], factor = left, p - 1 if swaps & 1 else 1
            for i in range(s + 1):
                r = target >> shifts[t + i] & fields.masks[t + i]
                factor *= fields.binomials[r, x[i]] if x[i] <= r else 0
            if factor:
                found[count, 0], found[count, 1] = source - (left << shifts[t]), factor % p
                count += 1
            j, power = 1, p
            while j <= s:
                has_room = power <= left and x[j] < target >> shifts[t + j] & fields.masks[t + j]
                step = 1 if has_room else -x[j]
                x[j] += step
                left -= step * power
                source += (step << shifts[j]) - (step << shifts[t + j])
                if has_room:
                    break
                j, power = j + 1, power * p
    return count


@kernel
def action_table(
    fields: WordFields, s: int, t: int, targets: Ints, runs: Ints, words: Ints, numbers: Ints
) -> tuple[Int32s, Ints]:
    """The tables by rows of the generator with power s and slot t, and where each starts, or -1.

    For each piece, `runs` has the first and the number of its `targets`, and the same for its
    sources among the `words`, which ascend within a piece. `numbers` gives each source's row.
    """
    found, x = np.empty((1 << 16, 2), np.int64), np.zeros(len(fields.shifts), np.int64)
    tables, used, starts = np.empty(len(targets), np.int32), 0, np.full(len(runs), -1, np.int64)
    for piece in range(len(runs)):
        rows, first, count = runs[piece, 1], runs[piece, 2], runs[piece, 3]
        start, end = used, used + rows + 1
        for row in range(rows if count else 0):
            sources = _sources(fields, s, t, targets[runs[piece, 0] + row], found, x)
            if end + sources > len(tables):
                earlier, tables = tables, np.empty(2 * (end + sources), np.int32)
                for k in range(min(end, len(earlier))):
                    tables[k] = earlier[k]
            tables[start + row] = end - start
            for i in range(sources):
                at = first + position(words, first, count, found[i, 0])
                if words[at] == found[i, 0]:
                    entry, k = numbers[at] << FACTOR_BITS | found[i, 1], end
                    while k > start + tables[start + row] and tables[k - 1] > entry:
                        tables[k], k = tables[k - 1], k - 1
                    tables[k], end = entry, end + 1
        if end > start + rows + 1:
            tables[start + rows], starts[piece], used = end - start, start, end
    return tables[:used], starts
