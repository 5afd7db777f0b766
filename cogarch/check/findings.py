"""The Finding type and the diagnostic codes."""

from typing import NamedTuple

from cogarch.errors import Problem, SourceLocation

# User programs and `# check: ignore` directives depend on these codes. Never rename one.
CODES = frozendict(
    {
        "load-error": "The file fails to load.",
        "unbound-variable": "A variable is used but never bound.",
        "load-warning": "The file loads with a warning.",
        "unconnected-condition": "A condition is not reachable from a state.",
        "attribute-never-made": "An attribute is tested, but no rule or input creates it.",
        "value-never-made": "A value is tested, but no rule or input creates it.",
        "misspelt-attribute": "An attribute occurs once and resembles another attribute.",
        "misspelt-value": "A value occurs once and resembles another value.",
        "misspelt-variable": "A variable is probably a typo for another in the same rule.",
        "new-object": "An action uses a new identifier where an existing one is required.",
        "operator-never-applied": "An operator is proposed, but no rule applies it.",
        "operator-never-proposed": "An operator is tested, but no rule proposes it.",
        "unknown-command": "An action sends a command that the world does not define.",
        "duplicate-rule": "A rule is equivalent to a previous rule.",
        "redefined-rule": "A rule replaces a previous rule of the same name.",
        "mixed-support": "The changes of an operator application are not persistent.",
    }
)
ERROR_CODES = ("load-error", "unbound-variable")


class Finding(NamedTuple):
    """One diagnostic: its source location (`place`), `code`, `message` and enclosing `rule`."""

    place: SourceLocation
    code: str
    message: str
    rule: str | None = None
    suggestion: str | None = None  # The suggested spelling.
    source_line: str = ""

    @property
    def severity(self) -> str:
        """Either "error", if the finding prevents the files from loading, or "warning"."""
        return "error" if self.code in ERROR_CODES else "warning"

    def __str__(self) -> str:
        message = f"{self.severity}: {self.message} [{self.code}]"
        return str(Problem(self.place, message, self.source_line))

    def to_dict(self) -> dict[str, str | int | None]:
        """Return the JSON object that `cogarch check --json` prints for this finding."""
        return {
            "file": self.place.file,
            "line": self.place.line,
            "column": self.place.column,
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "rule": self.rule,
            "suggestion": self.suggestion,
        }
