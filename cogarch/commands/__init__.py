"""Soar's command language, for rule files, `Agent.command` and the terminal."""

# Importing a handler module registers its commands, in the order in which `help` lists them.
from cogarch.commands.handlers import (  # noqa: F401
    chunk,
    decide,
    epmem,
    explain,
    files,
    help,
    ignored,
    output,
    print,
    production,
    production_find,
    rl,
    run,
    smem,
    soar,
    trace,
    wm,
    wm_activation,
)
