"""The scan's loudness beside FFmpeg's meter, on Debian's music: python -m benchmarks.loudness"""

import re
import subprocess
from dataclasses import replace

import numpy as np

from benchmarks.support.music import debian_music
from benchmarks.support.timing import report
from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
from tonewheel.device.similarity.compact.features import describe
from tonewheel.device.similarity.compact.measure import COMPACT


def metered(path):
    """Of the whole track, with a mono file on both speakers. None if FFmpeg refuses the file."""
    meter = ["-vn", "-af", "ebur128=framelog=verbose:dualmono=true", "-f", "null", "-"]
    command = ["ffmpeg", "-nostdin", "-i", path, *meter]
    done = subprocess.run(command, capture_output=True, check=False)
    return None if done.returncode else float(re.findall(rb"I: +(\S+) LUFS", done.stderr)[-1])


def main():
    errors = {"the scan": [], "the mono excerpts alone": []}
    for path in [path for tracks in debian_music().values() for path in tracks][::2]:
        if (truth := metered(path)) is not None and truth > -70:
            excerpts = read_excerpts(path, 0, None, ExcerptPlan(*COMPACT.windows))
            heard = excerpts, replace(excerpts, snippets=None)
            for found, each in zip(errors.values(), heard, strict=True):
                found.append(describe(each)[1].loudness - truth)
    for name, found in errors.items():
        report(f"Mean error of {name}, over {len(found)} tracks", np.mean(found), "LU")
        report("  mean size of the error", np.abs(found).mean(), "LU")
        report("  largest error", np.abs(found).max(), "LU")


if __name__ == "__main__":
    main()
