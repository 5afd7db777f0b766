"""Names of phases, run units and chunking modes, indexed by the kernel's integer codes."""

from typing import Literal

PHASES = ("input", "propose", "decide", "apply", "output")
# "cycles" counts arrivals at the stop phase, as Soar's `run` does.
RUN_UNITS = ("decisions", "phases", "elaborations", "outputs", "cycles")
CHUNKING_MODES = ("never", "always", "only", "except")

type CallbackPhase = Literal["input", "output", "every"]
