"""Job tables that NumPy writes a field at a time, with an array element for each job."""

import numpy as np

from steenrod.arrays import Ints


def job_table(record: type, **fields: Ints | int) -> Ints:
    """The table with these fields. A number is shared by all the jobs."""
    names: tuple[str, ...] = record._fields  # type: ignore[attr-defined]
    assert len(names) == len(fields)
    count = next(len(field) for field in fields.values() if isinstance(field, np.ndarray))
    table = np.empty((count, len(names)), np.int64)
    for number, name in enumerate(names):
        table[:, number] = fields[name]
    return table
