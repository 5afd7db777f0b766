"""The kernel: working memory, rules, the matcher and the decision cycle of one agent.

Layers. Each imports only from those before it in this list:
    base: allocators, containers, record layouts, and the plain data of the interface.
    working_memory: symbols, WMEs, reachability and the change log.
    rules: rule records, the registry, and conversion from and to the language model.
    instantiations: instantiation lifetime, support, the match set and action execution.
    rete: join planning and incremental matching.
    decision: elaboration, preference semantics, the goal stack, results and the phases.
    io: queries, edits, the input and output links, memory ports and snapshots.
    components, rule_editor, core: construct the above, and wrap them in `Kernel`.
    backend: selects the compiled or the uncompiled classes.

Interface
    Other packages import `Kernel` from `backend`, and call its methods, which `core` defines.
    Arguments and results are plain data from these modules of `base`: `values`, `events`,
    `constants`, `limits`, `input_values` and `snapshot_types`. No record crosses the interface.
    The import-linter contracts in pyproject.toml enforce the layers and the interface.

Extensions
    The compiled modules of `learning` and `memories` are extensions, and may use records. The
    runtime passes `KernelComponents` to the functions in their `backend` modules. These install a
    subclass of a hook in `decision.hooks`, or create an `io.memory_port.MemoryPort`. The memories
    run from the callbacks of `Kernel.set_memory_callbacks`. A disabled hook costs one flag test.

`cogarch.common.build` lists the compiled modules. They also run as ordinary Python, with
COGARCH_KERNEL=python, where any use of a freed record raises.
"""
