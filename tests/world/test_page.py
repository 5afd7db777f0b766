"""Browser tests of the HTML replay page."""

import shutil

import pytest

from cogarch import Agent
from cogarch.domains.urban.drawing import KNOWN_COLOR
from cogarch.world import Connection, World, command, load_world, shapes
from cogarch.world.page import replay_page
from cogarch.world.recording import Recorder

INJECTION_TEXT = '</script><img src="x" onerror="document.title=1"> $title'
RULES = """
sp {propose (state <s> ^superstate nil ^io.input-link.room <r>)
    --> (<s> ^operator <o> +) (<o> ^name walk ^from <r>)}
sp {plan (state <s> ^superstate.operator.name walk) --> (<s> ^operator <o> +) (<o> ^name plan)}
sp {act (state <s> ^operator.name plan ^superstate <top>)
    (<top> ^operator.from <r> ^io.output-link <out>) --> (<out> ^walk.start <r>)}
"""


class RoomsWorld(World):
    """A row of `room_count` rooms that draws each shape type, with markup in its text."""

    def __init__(self, room_count):
        self.room_count = room_count

    def reset(self, seed):
        self.room = 0

    def perceive(self):
        return {"room": self.room, "sign": INJECTION_TEXT, "size": (1, 1)}

    @command
    def walk(self, start):
        self.room += 1
        self.reward(-1)
        if self.room == self.room_count - 1:
            self.terminate("out")

    def scenery(self):
        for room in range(self.room_count):
            yield shapes.rectangle(
                (room, 0), (1, 1), fill="white", key=str(room), label=INJECTION_TEXT
            )
        yield shapes.text((0, 2), label="Rooms", fill="url(https://example.invalid/x)")

    def draw(self):
        yield shapes.circle(
            (self.room + 0.5, 0.25), 0.2, fill="red", legend=INJECTION_TEXT, tip=INJECTION_TEXT
        )
        yield shapes.sector((self.room + 0.5, 0.25), 1, 45, 135, opacity=float("nan"))
        yield shapes.line([(self.room, 0), (self.room + 1, 0)], stays=True)
        yield shapes.restyle(str(self.room), fill="green", stays=True)
        yield shapes.gauge("Room", self.room)


def record_episodes(room_count, title, episode_count=1):
    """Return a recording, named `title`, of `episode_count` episodes with `room_count` rooms."""
    agent = Agent()
    agent.add_rules(RULES)
    connection = Connection(agent, RoomsWorld(room_count))

    def draw_overlay():
        return [shapes.restyle("0", fill=shapes.heat(connection.world.room, 0, room_count - 1))]

    with Recorder(connection, title=title, overlay=draw_overlay) as recorder:
        connection.run_episodes(episode_count)
    return recorder.recording


@pytest.fixture(scope="module")
def browser():
    """A headless Chromium instance. Skips the test if Playwright or Chromium is missing."""
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page_loader(browser, tmp_path):
    """A function that opens recordings offline. A request, error or console message fails."""
    page, errors = browser.new_context(offline=True).new_page(), []
    path = tmp_path / "replay.html"
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or errors.append(request.url))

    def open_page(*recordings):
        path.write_text(replay_page(recordings, INJECTION_TEXT), "utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.context.close()
    assert errors == []


def get_attribute_values(page, selector, attribute):
    """Return the value of `attribute` for each element of `page` that matches `selector`."""
    return [locator.get_attribute(attribute) for locator in page.locator(selector).all()]


def test_slider_controls_two_adjacent_runs(page_loader):
    page = page_loader(record_episodes(3, "short"), record_episodes(6, "long"))
    left, right = (locator.bounding_box() for locator in page.locator("section").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    assert get_attribute_values(page, "circle", "cx") == ["0.5", "0.5"]
    page.locator("#slider").fill("4")
    assert get_attribute_values(page, "circle", "cx") == ["2.5", "4.5"]
    assert get_attribute_values(page, "circle", "cy") == ["-0.25", "-0.25"]
    assert page.locator(".status").all_inner_texts() == [
        "step 2 of 2 · decision 6 of 6 · reward -2 · terminated: out",
        "step 4 of 5 · decision 12 of 15 · reward -4",
    ]
    assert page.locator(".gauges dd").all_inner_texts() == ["2", "4"]


def test_stepping_back_removes_persistent_shapes(page_loader):
    page = page_loader(record_episodes(4, ""))
    page.locator("#slider").fill("3")
    assert get_attribute_values(page, "polygon", "fill") == ["#fde725", "green", "green", "green"]
    page.locator("#slider").fill("1")
    page.click("#back")
    assert get_attribute_values(page, "polygon", "fill") == ["#440154", "white", "white", "white"]
    page.click("#forward")
    assert page.locator("polyline").count() == 2


def test_goal_stack_is_shown_per_decision(page_loader):
    page = page_loader(record_episodes(3, ""))
    page.select_option("#unit", "decision")
    page.locator("#slider").fill("3")
    assert page.locator(".stack li").all_inner_texts() == [
        "top state",
        "operator walk ^from 0",
        "substate: operator no-change",
        "operator plan",
    ]
    assert page.inner_text(".commands") == "^walk (^start 0)"
    page.click("#forward")
    assert page.locator(".stack li").all_inner_texts() == ["top state", "operator walk ^from 1"]


def test_playback_stops_at_end_of_selected_episode(page_loader):
    page = page_loader(record_episodes(3, "", episode_count=2))
    page.select_option("#episode", "1")
    page.click("#play")
    page.get_by_text("episode 2 · step 2 of 2").wait_for()
    assert page.inner_text("#play") == "Play"


def test_markup_in_text_is_escaped(page_loader):
    page = page_loader(record_episodes(2, INJECTION_TEXT))
    assert page.locator("img").count() == 0
    assert page.title() == page.inner_text("h1") == page.inner_text("h2") == INJECTION_TEXT
    assert page.inner_text(".legend") == page.locator("text").first.text_content() == INJECTION_TEXT
    assert f"^sign {INJECTION_TEXT}\n^size \n  ^0 1" in page.locator("pre").text_content()
    assert not any("url" in fill for fill in get_attribute_values(page, "text", "fill"))


def test_recording_without_world_shows_decisions(page_loader):
    agent = Agent()
    with Recorder(agent) as recorder:
        agent.run(2)
    page = page_loader(recorder.recording)
    page.locator("#slider").fill("2")
    assert page.locator(".stack .impasse").all_inner_texts() == ["substate: state no-change"] * 2
    assert page.locator("svg").is_hidden()


def test_urban_replay_colors_areas_by_rl_value(page_loader):
    connection = Connection(Agent("urban/rl", seed=0), load_world("urban"))
    connection.run_episodes(60)
    with Recorder(connection) as recorder:
        connection.run_episode()
    page = page_loader(recorder.recording)
    # Visited areas must still show the color of their value.
    page.locator("#slider").fill("3")
    tooltips = page.locator("polygon title").all_text_contents()
    fills = dict(zip(tooltips, get_attribute_values(page, "polygon", "fill"), strict=True))
    min_value = min(value for value, _ in connection.agent.values().values())
    for value, area in enumerate(connection.world.path[1:], -5):
        assert fills[f"area {area}: {value}"] == shapes.heat(value, min_value, 0)
    assert {f"value {min_value:g}", "value 0"} < set(page.locator(".legend li").all_inner_texts())


def test_urban_replay_highlights_areas_in_agent_memory(page_loader):
    connection = Connection(Agent("urban/search", seed=0), load_world("urban"))
    with Recorder(connection) as recorder:
        connection.run_episode()
        known_area_count = len(connection.agent.state["map"].all("area"))
        connection.run_episode(keep_memory=True)
    page = page_loader(recorder.recording)
    assert KNOWN_COLOR not in get_attribute_values(page, "polygon", "fill")
    page.select_option("#episode", "1")
    # The start area has a different color.
    assert get_attribute_values(page, "polygon", "fill").count(KNOWN_COLOR) == known_area_count - 1
