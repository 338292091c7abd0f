"""Batches and progress reports for long jobs."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

ItemT = TypeVar("ItemT")


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def batched(items: Iterable[ItemT], size: int) -> Iterator[list[ItemT]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
