"""The terminal front end of a debug session: the read-eval-print loop and its line editor."""
