"""Selects the compiled or uncompiled classes of the kernel. Other packages import them here."""

from typing import TYPE_CHECKING

from cogarch.common.build import load_compiled_unit

__all__ = ["COMPILED", "Kernel", "KernelComponents", "MemoryPort"]

unit = load_compiled_unit()
COMPILED = unit is not None

if TYPE_CHECKING or unit is None:
    from cogarch.kernel.components import KernelComponents
    from cogarch.kernel.core import Kernel
    from cogarch.kernel.io.memory_port import MemoryPort
else:
    Kernel, KernelComponents, MemoryPort = unit.Kernel, unit.KernelComponents, unit.MemoryPort
