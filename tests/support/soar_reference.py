"""Runs commands on Soar, in a subprocess because Soar can crash or hang."""

import json
import os
import subprocess
import sys


def run_on_soar(scripts, timeout=60):
    """Run each of `scripts` (lists of commands) on a new agent, and return each command's
    output.
    """
    process = subprocess.run(
        [sys.executable, __file__],
        input=json.dumps(scripts),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=True,
    )
    return json.loads(process.stdout.splitlines()[-1])


def run_scripts_from_stdin():
    """Execute the JSON list of scripts on stdin, and print their outputs as JSON."""
    import soar_sml

    # Port 0 disables the listener socket.
    kernel = soar_sml.Kernel.CreateKernelInCurrentThread(True, 0)
    outputs, printed_texts = [], []

    def record_text(_event, _data, _agent, text):
        printed_texts.append(text)

    for index, script in enumerate(json.load(sys.stdin)):
        agent = kernel.CreateAgent(f"agent-{index}")
        agent.RegisterForPrintEvent(soar_sml.smlEVENT_PRINT, record_text, None)
        outputs.append([])
        for command in script:
            printed_texts.clear()
            result = agent.ExecuteCommandLine(command)
            outputs[-1].append("".join([*printed_texts, result]))
            if not agent.GetLastCommandLineResult():
                sys.exit(f"Soar rejected {command}: {outputs[-1][-1]}")
        # Otherwise the next script's `run` would also run this agent.
        kernel.DestroyAgent(agent)
    print("\n" + json.dumps(outputs), flush=True)
    os._exit(0)  # Skip finalization: the SML bindings crash when Python frees them.


if __name__ == "__main__":
    run_scripts_from_stdin()
