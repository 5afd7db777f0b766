"""The sizes past which text is refused, so that no input exhausts time, memory or the stack."""

MAX_LOAD_SIZE = 100_000_000  # characters in a file, with all that it sources and its gp generates
MAX_SOURCE_DEPTH = 50
MAX_SOURCED_FILES = 20_000  # in one load, each as often as it is sourced
MAX_PROBLEMS = 100  # after which reading stops
MAX_RULE_LENGTH = 2_000_000  # characters
MAX_NESTING = 100  # brackets within brackets
MAX_CONDITIONS = 10_000  # in one rule, after expansion
MAX_ACTIONS = 10_000  # in one rule, after expansion
MAX_ARGUMENTS = 100_000  # of all the calls in one rule, after expansion
MAX_CONJUNCTS = 1_000  # tests in one pair of braces
MAX_INTEGER_DIGITS = 4_000  # Python stops converting between integers and text at 4,300
DEFAULT_MAX_GP = 20_000  # rules from one gp command
