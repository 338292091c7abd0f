"""Where commands come from: the knob, standard input, the control socket and MPD's clients."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def reader_thread(read: Callable[..., None], *arguments: object) -> Iterator[None]:
    """Run `read(stopped, *arguments)`, which must return once the descriptor `stopped` is ready."""
    stopped, stop = os.pipe()
    thread = threading.Thread(target=read, args=(stopped, *arguments), daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.close(stop)
        thread.join()
        os.close(stopped)
