"""Compiles the kernel. Without a C compiler, the same source is installed uncompiled."""

import os
import runpy
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

sys.path.insert(0, str(Path(__file__).resolve().parent))
from compiler.unit import TranslationUnit

# Run by path, since importing cogarch would need its dependencies at build time.
build = runpy.run_path("cogarch/common/build.py")
texts = [path.read_text("utf-8") for path in build["list_source_paths"]()]
sources = dict(zip(build["COMPILED_MODULES"], texts, strict=True))
unit_text = TranslationUnit(sources).generate_source(build["compute_source_digest"]())
is_sanitized = "COGARCH_SANITIZE" in os.environ  # Set by `make fuzz`.
unit_path = Path("build/fuzz" if is_sanitized else "build", "_compiled.pyx")
unit_path.parent.mkdir(parents=True, exist_ok=True)
if not unit_path.exists() or unit_path.read_text("utf-8") != unit_text:
    unit_path.write_text(unit_text, "utf-8")

if is_sanitized:
    flags = ["-O0", "-g1", "-w", "-fsanitize=address", "-DALLOCATES_SEPARATELY"]
else:
    flags = ["/O2"] if os.name == "nt" else ["-O3", "-g0", "-w"]
kernel = Extension("cogarch._compiled", [str(unit_path)], extra_compile_args=flags)
extensions = cythonize([kernel], quiet=True)
extensions[0].optional = not is_sanitized

setup(
    packages=[
        *find_packages(include=["cogarch*"]),
        *(f"cogarch.{name}" for name in find_packages(include=["rules*", "domains*"])),
    ],
    package_dir={"cogarch": "cogarch", "cogarch.rules": "rules", "cogarch.domains": "domains"},
    ext_modules=extensions,
)
