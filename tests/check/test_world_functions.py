"""Static checks of calls to functions that a world registers."""

from cogarch.check import check
from cogarch.world import World


class WorldWithFunction(World):
    def reset(self, seed):
        pass

    def perceive(self):
        return {}

    def register_functions(self, agent):
        agent.register("ring", print)


def test_function_registered_by_world_is_defined(tmp_path):
    path = tmp_path / "bell.soar"
    path.write_text("sp {bell (state <s> ^superstate nil) --> (ring)}")
    assert [finding.code for finding in check(path)] == ["load-error"]
    assert check(path, world=WorldWithFunction()) == []
