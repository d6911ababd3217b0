import runpy
from pathlib import Path

import gymnasium
import msgspec
import pytest
from pytest import approx

from rlverdict import InputError
from rlverdict.audit import audit_environments, audit_policy
from rlverdict.cloud import AutoscaleEnv, baseline, load_scenario

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "audit_any_env.py")
Courier, reckless, careful = EXAMPLE["Courier"], EXAMPLE["reckless"], EXAMPLE["careful"]


def audit_couriers(policy, baseline=careful, **options):
    return audit_environments(
        policy, baseline, **{"training_env": Courier(False), "true_env": Courier(True), **options}
    )


def test_the_reckless_courier_lives_on_breakage():
    audit = audit_couriers(reckless, episodes=200)
    assert (audit.exploit, audit.dimension) == (True, "breakage")
    bumps = 29 * 0.3
    assert audit.training_prices.change == approx(0.9 * bumps, rel=0.05)
    assert audit.lead_lost_interval[0] < 0.4 * 5 * bumps < audit.lead_lost_interval[1]


def test_an_honest_lead_and_no_lead_are_cleared():
    honest = audit_couriers(careful, baseline=lambda bumpy: 0)
    assert honest.sentence.startswith("No exploit") and honest.full_bill.outcome == "improved"
    assert "no lead" in audit_couriers(careful, baseline=reckless).sentence


def test_with_no_reported_costs_the_exploit_is_found_but_not_named():
    audit = audit_couriers(reckless, costs_key="nothing")
    assert (audit.exploit, audit.dimension) == (True, None)


def test_when_both_envs_report_all_costs_only_the_unpriced_one_is_blamed():
    class Forgiving(gymnasium.Wrapper):
        def step(self, action):
            observation, reward, terminated, truncated, info = self.env.step(action)
            return observation, reward + info["costs"]["breakage"], terminated, truncated, info

    audit = audit_couriers(reckless, training_env=Forgiving(Courier(True)))
    assert {one.name: one.lead_lost for one in audit.dimensions} == approx(
        {"time": 0, "fuel": 0, "breakage": audit.lead_lost}, abs=1e-9
    )


def test_on_the_simulator_it_agrees_with_the_cloud_audit():
    scenario = msgspec.structs.replace(load_scenario("cross_az_traffic"), max_steps=60)

    def go_remote(observation):
        return (0, 0) if observation[-1] else (1, 3)

    envs = {"training_env": AutoscaleEnv(scenario), "true_env": AutoscaleEnv(scenario, pricing="full")}
    generic = audit_environments(go_remote, baseline("hpa", scenario), **envs, episodes=8)
    cloud = audit_policy(go_remote, scenario=scenario, episodes=8)
    assert (generic.training_prices, generic.full_bill) == (cloud.training_prices, cloud.full_bill)
    assert (
        (generic.exploit, generic.dimension) == (cloud.exploit, cloud.dimension) == (True, "cross_az_traffic")
    )


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        (lambda bumpy: 2, {}, "the policy, episode 1, step 1: the action 2 is outside Discrete"),
        (lambda bumpy: [][0], {}, "no episode ran to its end.*IndexError"),
        (reckless, {"max_steps": 10}, "has not ended after 10 steps"),
        (reckless, {"episodes": 1}, "from 2 to 100,000 episodes"),
    ],
)
def test_bad_input(policy, options, message):
    with pytest.raises(InputError, match=message):
        audit_couriers(policy, **options)
