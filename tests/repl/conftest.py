from support.sessions import make_repl, working_directory

__all__ = ["make_repl", "working_directory"]
