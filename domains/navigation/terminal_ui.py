"""Terminal interface for manual control: the sensor display and the key bindings."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from prompt_toolkit import Application
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, Layout, Window

from cogarch.domains.navigation.geometry import SECTOR_COUNT, SONAR_RANGE
from cogarch.domains.navigation.simulation import (
    BEARING_STEP,
    CRUISING_SPEED,
    INITIAL_FUEL,
    MAX_TURN,
    SPEEDS,
    Outcome,
    Readings,
    Simulation,
)
from cogarch.errors import CogarchError

TURN_KEYS = frozendict(
    {"left": -MAX_TURN, "a": -MAX_TURN, "up": 0, "w": 0, "right": MAX_TURN, "d": MAX_TURN}
)
KEY_HELP = "left or a, up or w, right or d: steer one step    0-4: speed    q: quit"
OUTCOME_MESSAGES = frozendict(
    {
        Outcome.TARGET: "You reached the target.",
        Outcome.MINE: "You hit a mine.",
        Outcome.FUEL: "You ran out of fuel.",
    }
)
SONAR_ROWS = 11
FUEL_WIDTH = 25


def render_gauges(readings: Readings) -> list[str]:
    """Return `readings` as lines of text. A sonar bar's height is proportional to its distance."""
    sonars = readings[:SECTOR_COUNT]
    distance, bearing, fuel, turn, speed = readings[SECTOR_COUNT:]
    heights = [reading * SONAR_ROWS / SONAR_RANGE for reading in sonars]
    bars = [
        "".join("  ###" if height > row else "     " for height in heights)
        for row in reversed(range(SONAR_ROWS))
    ]
    dial = "".join(
        " O" if angle == bearing else " |" if angle == 0 else " ."
        for angle in range(-180, 181, BEARING_STEP)
    )
    return [
        "Sonar" + "left".rjust(7) + "ahead".center(27) + "right",
        *(f"       {bar}" for bar in bars),
        "       " + "".join(f"{reading:5}" for reading in sonars),
        "",
        f"Bearing {bearing:5} {dial}",
        f"Range   {distance:5}",
        f"Fuel    {fuel:5}  {'=' * round(fuel * FUEL_WIDTH / INITIAL_FUEL)}",
        f"Last step: turn {turn}, speed {speed}",
    ]


class TerminalController:
    """Runs `simulations` under keyboard control. Time advances only on a steering key.

    `record_episode` is called with each episode's readings and outcome, which is None if aborted.
    """

    def __init__(
        self,
        simulations: Iterator[Simulation],
        record_episode: Callable[[list[Readings], Outcome | None], object],
    ) -> None:
        self.simulations, self.record_episode = simulations, record_episode
        self.outcome_counts = Counter[Outcome]()
        self.start_episode(next(simulations))

    def start_episode(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.readings = [simulation.readings]
        self.speed = CRUISING_SPEED

    def render_screen(self) -> str:
        outcome, completed_count = self.simulation.outcome, self.outcome_counts.total()
        heading = (
            f"Episode {completed_count + (not outcome)}    speed {self.speed}"
            f"    target reached in {self.outcome_counts[Outcome.TARGET]} of {completed_count}"
        )
        footer = (
            f"{OUTCOME_MESSAGES[outcome]}    enter: continue    q: quit" if outcome else KEY_HELP
        )
        return "\n".join([heading, "", *render_gauges(self.simulation.readings), "", footer])

    def advance_simulation(self, turn: int) -> None:
        """Run one step with `turn` at the current speed, and record the episode if it ends."""
        simulation = self.simulation
        # Ignore key auto-repeat after the episode ends, so that it cannot steer the next one.
        if simulation.outcome:
            return
        simulation.advance_step(turn, self.speed)
        self.readings.append(simulation.readings)
        if simulation.outcome:
            self.outcome_counts[simulation.outcome] += 1
            self.record_episode(self.readings, simulation.outcome)

    def handle_key_press(self, event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key.lower()
        if key in TURN_KEYS:
            try:
                self.advance_simulation(TURN_KEYS[key])
            except CogarchError as error:  # The event loop would print a traceback and continue.
                event.app.exit(exception=error)
        elif key in map(str, range(len(SPEEDS))):
            self.speed = SPEEDS[int(key)]
        elif key in ("q", "c-c", "c-d"):
            event.app.exit()
        elif key in ("c-m", "c-j") and self.simulation.outcome:  # The Enter key.
            if simulation := next(self.simulations, None):
                self.start_episode(simulation)
            else:
                event.app.exit()

    def run_event_loop(self) -> None:
        """Run the full-screen application until it exits, then record any unfinished episode."""
        key_bindings = KeyBindings()
        for key in ("<any>", "left", "up", "right", "c-c", "c-d", "c-m", "c-j"):
            key_bindings.add(key)(self.handle_key_press)
        layout = Layout(Window(FormattedTextControl(self.render_screen, show_cursor=False)))
        try:
            with suppress(EOFError):
                application = Application[None](layout, key_bindings=key_bindings, full_screen=True)
                application.run(handle_sigint=False)  # A signal raises KeyboardInterrupt.
        finally:
            if not self.simulation.outcome and len(self.readings) > 1:
                self.record_episode(self.readings, None)
