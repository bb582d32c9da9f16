"""Compiles the Cython modules; everything else is declared in pyproject.toml."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

# Python's own flags ask for debugging information, which makes the build slower and much larger.
flags = [] if "CFLAGS" in os.environ else ["-g0"]
flags += ["-fno-plt"] if sys.platform == "linux" else []  # Most of their calls go to Python's library.
modules = Extension("*", ["stream_guard/**/*.pyx"], extra_compile_args=flags)

setup(
    ext_modules=cythonize(modules, build_dir="build/cython", language_level=3),
    options={"build_ext": {"parallel": 4}},
)
