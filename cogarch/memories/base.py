"""The interface between an agent and a long-term memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from cogarch.kernel.backend import Kernel, MemoryPort
from cogarch.memories.backend import WorkingMemoryActivation

type PhaseCallback = Callable[[], object]


class PhaseCallbacks(NamedTuple):
    """One component's optional callback for each point of the decision cycle."""

    after_elaboration: PhaseCallback | None = None
    after_decision: PhaseCallback | None = None
    after_output: PhaseCallback | None = None
    after_run: PhaseCallback | None = None


class LongTermMemory(ABC):
    """A memory that is created on first use and runs only the callbacks that it requests."""

    def __init__(
        self, port: MemoryPort, activation: WorkingMemoryActivation, kernel: Kernel
    ) -> None:
        self.port = port
        self.activation = activation
        self.kernel = kernel

    @abstractmethod
    def get_phase_callbacks(self) -> PhaseCallbacks:
        """Return the callbacks that the current settings require."""

    @abstractmethod
    def apply_settings(self) -> None:
        """Apply the current options.

        If this raises CogarchError, the caller reverts the setting.
        """

    @abstractmethod
    def reset_state(self) -> None:
        """Reset after working memory has been emptied and identifier numbering has restarted."""

    @abstractmethod
    def take_snapshot(self) -> Any:
        """Return the complete state as JSON-serializable data that later changes do not mutate."""

    @abstractmethod
    def restore_snapshot(self, snapshot: Any) -> None:
        """Validate and load `snapshot` into a new memory. Working memory must be restored first."""

    @abstractmethod
    def prepare_merge(self, snapshot: Any) -> Callable[[], None]:
        """Validate `snapshot` from another agent, and return a function that adds its contents."""
