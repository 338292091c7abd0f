"""Builds the C kernels. `python build.py` does so in place, and setup.py for a wheel.

Each native/NAME.c exports the `tw_` functions that native/NAME.h declares. On x86-64 every file
is compiled a second time for AVX2, with `_avx2` added to those names. native/kernels.py chooses.

CFLAGS is honoured: -Werror for CI, or -fsanitize=address,undefined. The kernels don't include
Python, so any C compiler can cross-compile them as they are.
"""

import os
import platform
import re
from pathlib import Path

from cffi import FFI

# No -ffast-math: it would drop the checks for NaN, and can change the whole process's rounding.
FLAGS = ["-std=gnu11", "-O3", "-fno-math-errno", "-fno-trapping-math", "-Wall", "-Wextra"]
X86 = platform.machine() == "x86_64"
PROTOTYPE = re.compile(r"^\w[\w *]*\b(tw_\w+)\([^;]*\);", re.MULTILINE)
DIRECTIVE = re.compile(r"^#(include|pragma).*", re.MULTILINE)

AVX2_SOURCE = """\
#include <immintrin.h>
#define TW_AVX2 1
{renames}
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("{target}"))), apply_to = function)
#include "{name}"
#pragma clang attribute pop
#else
#pragma GCC target("{target}")
#include "{name}"
#endif
"""
AVX2_TARGET = "avx2,fma,bmi,bmi2,lzcnt"
# Every processor with BMI2 also has BMI and LZCNT.
AVX2_TEST = " && ".join(f'__builtin_cpu_supports("{name}")' for name in ("avx2", "fma", "bmi2"))


def builder(root: Path) -> FFI:
    native = root / "native"
    sources = sorted(native.glob("*.c"))
    headers = "\n".join(DIRECTIVE.sub("", path.with_suffix(".h").read_text()) for path in sources)
    if X86:
        exported = list(PROTOTYPE.finditer(headers))
        headers += "\n".join(found[0].replace(found[1], f"{found[1]}_avx2") for found in exported)
        renames = "\n".join(f"#define {found[1]} {found[1]}_avx2" for found in exported)
        (generated := root / "build" / "avx2").mkdir(parents=True, exist_ok=True)
        for source in list(sources):
            sources.append(generated / f"{source.stem}_avx2.c")
            text = AVX2_SOURCE.format(renames=renames, name=source.name, target=AVX2_TARGET)
            sources[-1].write_text(text)

    ffi, test = FFI(), AVX2_TEST if X86 else "0"
    ffi.cdef(f"{headers}\nint has_avx2(void);")
    ffi.set_source(
        "tonewheel.native._kernels",
        f"#include <stdint.h>\n{headers}\nstatic int has_avx2(void) {{ return {test}; }}",
        sources=list(map(str, sources)),
        depends=list(map(str, native.glob("*.h"))),
        include_dirs=[str(native)],
        libraries=["m"],
        extra_compile_args=FLAGS,
    )
    return ffi


def ffibuilder() -> FFI:
    return builder(Path())  # setuptools insists on relative paths


if __name__ == "__main__":
    checkout = Path(__file__).resolve().parent
    built = Path(builder(checkout).compile(tmpdir=str(checkout / "build" / "in-place")))
    os.replace(built, checkout / "native" / built.name)
