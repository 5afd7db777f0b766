"""A debug session without terminal code: history, breakpoints, reloading and completion."""
