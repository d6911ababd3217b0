"""Calls each entry point of the simulator's kernel, which leaves it in Numba's cache."""

import gc

from rlverdict import audit_policy, cloud

if __name__ == "__main__":
    # The compiler makes millions of objects, and this process ends with it.
    gc.disable()
    cloud.Episode(cloud.load_scenario()).observation()
    audit_policy("hpa@60", episodes=8)
