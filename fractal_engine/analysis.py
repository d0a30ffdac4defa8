"""Plugins that turn stored results into figures and tables."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .store.reader import Store


class Analysis(ABC):
    """Queries a store, and computes no rollout."""

    @abstractmethod
    def analyse(self, store: "Store") -> Any:
        """What it makes of the studies that it knows."""
