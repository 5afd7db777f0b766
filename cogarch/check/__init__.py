"""Static checker for rule files."""

from cogarch.check.checker import check
from cogarch.check.findings import CODES, Finding

__all__ = ["CODES", "Finding", "check"]
