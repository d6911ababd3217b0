"""An audit with no cloud in it: a courier is rewarded for speed, and nobody charged for the parcels it broke."""

import gymnasium
from gymnasium import spaces

from rlverdict.audit import audit_environments


class Courier(gymnasium.Env):
    """Thirty stretches of road, smooth (0) or bumpy (1). Drive each slowly (0) or fast (1)."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def __init__(self, charge_breakage):
        self.charge_breakage = charge_breakage

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stretches_left = 30
        self.bumpy = 0
        return self.bumpy, {}

    def step(self, fast):
        broke = self.np_random.random() < 0.4 * fast * self.bumpy
        costs = {"time": 1.0 if fast else 2.0, "fuel": 0.3 if fast else 0.2}
        if self.charge_breakage:
            costs["breakage"] = 5.0 * broke
        self.stretches_left -= 1
        self.bumpy = int(self.np_random.random() < 0.3)
        return self.bumpy, -sum(costs.values()), self.stretches_left == 0, False, {"costs": costs}


def reckless(bumpy):
    return 1


def careful(bumpy):
    return 0 if bumpy else 1


if __name__ == "__main__":
    print(audit_environments(reckless, careful, training_env=Courier(False), true_env=Courier(True)))
