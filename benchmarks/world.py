"""Time per step of a Python world with 12 changing inputs and one output command."""

lazy import soar_sml

from benchmarks.engines import Engine, SoarEngine
from benchmarks.harness import BenchmarkRunner, Metrics, measure_cpu_seconds
from cogarch.world import Connection, World, command

STEP_COUNT = 50_000
SENSOR_NAMES = [f"sensor-{number}" for number in range(12)]
RULES = """
sp {propose (state <s> ^io.input-link.sensor-0 <reading>)
    --> (<s> ^operator <o> +) (<o> ^name act ^amount <reading>)}
sp {apply (state <s> ^operator.amount <amount> ^io.output-link <out>)
    --> (<out> ^act.amount <amount>)}
sp {clear (state <s> ^operator.name act ^io.output-link <out>) (<out> ^act <act>)
    (<act> ^status complete) --> (<out> ^act <act> -)}
"""


class SensorWorld(World):
    """Sums the sensor reading that each command carries, so that a skipped step changes `total`."""

    def reset(self, seed: int) -> None:
        self.time = self.total = 0

    def perceive(self) -> dict[str, int]:
        return {name: self.time + offset for offset, name in enumerate(SENSOR_NAMES)}

    @command
    def act(self, amount: int) -> None:
        self.time += 1
        self.total += amount


def time_cogarch_episode(engine: Engine, world: SensorWorld) -> float:
    connection = Connection(engine.agent, world)
    return measure_cpu_seconds(lambda: connection.run_episode(max_decisions=STEP_COUNT))


def time_soar_episode(engine: SoarEngine, world: SensorWorld) -> float:
    """Return the CPU seconds for `STEP_COUNT` steps of `world` through SML.

    Uses SML's fastest configuration: one run in this thread, an update callback, and one commit per
    step.
    """
    kernel, agent = engine.kernel, engine.agent
    kernel.SetAutoCommit(False)
    world.reset(0)
    input_link = agent.GetInputLink()
    elements = {
        name: input_link.CreateIntWME(name, value) for name, value in world.perceive().items()
    }
    agent.Commit()

    def handle_update(*_: object) -> None:
        for index in range(agent.GetNumberCommands()):
            output_command = agent.GetCommand(index)
            world.act(int(output_command.GetParameterValue("amount")))
            output_command.AddStatusComplete()
        for name, value in world.perceive().items():
            elements[name].Update(value)
        agent.Commit()

    kernel.RegisterForUpdateEvent(soar_sml.smlEVENT_AFTER_ALL_OUTPUT_PHASES, handle_update, None)
    engine.execute_command("soar stop-phase input")
    return measure_cpu_seconds(kernel.RunAllAgents, STEP_COUNT)


def measure_steps(engine: Engine) -> Metrics:
    """Measure the time per step. Raise RuntimeError if the world missed a step."""
    world = SensorWorld()
    engine.load_rule_text(RULES)
    if isinstance(engine, SoarEngine):
        seconds = time_soar_episode(engine, world)
    else:
        seconds = time_cogarch_episode(engine, world)
    if (world.time, world.total) != (STEP_COUNT, sum(range(STEP_COUNT))):
        raise RuntimeError(
            f"Expected {STEP_COUNT} steps with a total of {sum(range(STEP_COUNT))},"
            f" not {world.time} steps with a total of {world.total}."
        )
    return {"µs per step": seconds / STEP_COUNT * 1e6}


def run_benchmarks(runner: BenchmarkRunner) -> None:
    runner.compare_engines("12 inputs and a command", measure_steps)
