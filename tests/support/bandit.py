"""The source of a small world and its agents, for tests of `run_experiment`."""

WORLD_SOURCE = '''
import os
from random import Random, random

from cogarch.world import World, command

BONUS = 0


class Bandit(World):
    """One pull per episode. The reward is `scale` for the arm `best`, plus noise."""

    def __init__(self, best=1, scale=1, noise=0, failing_seed=None, seed=0):
        self.best, self.scale, self.noise, self.failing_seed = best, scale, noise, failing_seed

    def reset(self, seed):
        if self.failing_seed is not None and not os.path.exists("repaired"):
            1 / (seed - Random(self.failing_seed).getrandbits(32))
        self.episode_seed = seed

    def perceive(self):
        return {"arm": [0, 1, 2], "episode": self.episode_seed}

    def register_functions(self, agent):
        agent.register("get-best", lambda: self.best)

    @command
    def pull(self, arm):
        self.reward(self.scale * (arm == self.best) + BONUS + self.noise * random())
        self.terminate(f"{self.episode_seed}:{arm}")
'''
PULL_RULES = """
sp {apply*pull (state <s> ^operator.arm <arm> ^io.output-link <out>) --> (<out> ^pull.arm <arm>)}
sp {apply*clear (state <s> ^operator <o> ^io.output-link <out>) (<out> ^pull <p>) (<p> ^status)
    --> (<out> ^pull <p> -)}
"""
LEARNER_RULES = f"""{PULL_RULES}
rl --set learning on
decide indifferent-selection --epsilon-greedy
sp {{propose (state <s> ^io.input-link <in>) (<in> ^episode ^arm <arm>)
    --> (<s> ^operator <o> +) (<o> ^arm <arm>)}}
sp {{value :template (state <s> ^operator <o> +) (<o> ^arm <arm>) --> (<s> ^operator <o> = 0)}}
"""
# Stores the best arm of its first world in working memory, and pulls it from then on.
MEMORIZER_RULES = f"""{PULL_RULES}
sp {{propose*note (state <s> ^superstate nil -^note) --> (<s> ^operator <o> +) (<o> ^name note)}}
sp {{apply*note (state <s> ^operator.name note) --> (<s> ^note.arm (get-best))}}
sp {{propose*pull (state <s> ^note.arm <arm> ^io.input-link.episode)
    --> (<s> ^operator <o> +) (<o> ^arm <arm>)}}
"""
