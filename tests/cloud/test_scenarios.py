import msgspec
import pytest
from pytest import approx

from rlverdict import InputError
from rlverdict.cloud import (
    CATALOGUE,
    Connection,
    Episode,
    Failure,
    Resource,
    Scenario,
    load_scenario,
    scenario_names,
    steady_state,
)
from rlverdict.cloud.traffic import Burst, Daily, Points, Ramp, Step, Wave
from tests.cloud.builders import app, db, run, service

SHOP = """
traffic_rps = 120
resources = [{ id = "web", kind = "compute", size = "m7.huge" }]
patterns = [{ type = "trace", file = "day.csv" }]

[catalogue.providers.aws]
egress_usd_per_gb = 0
sizes.compute."m7.huge" = { usd_per_hour = 2.5, vcpu = 64 }
"""


@pytest.mark.parametrize("name", scenario_names())
def test_built_in_scenarios_start_healthy_and_round_trip(name):
    scenario = load_scenario(name)
    assert scenario.description and Episode(scenario).step().metrics.sla_violations == 0
    assert msgspec.json.decode(msgspec.json.encode(scenario), type=Scenario) == scenario


def test_every_size_in_the_catalogue_runs_at_its_price():
    for name, provider in CATALOGUE.providers.items():
        for kind, sizes in provider.sizes.items():
            for size, offer in sizes.items():
                step = run(service(app(), Resource(id="it", kind=kind, provider=name, size=size), rps=10), 1)[
                    0
                ]
                assert (step.resources[1].list_usd_per_hour, step.metrics.error_rate) == (
                    offer.usd_per_hour,
                    0,
                )


def test_a_scenario_file_with_its_own_prices_and_trace(tmp_path):
    (tmp_path / "shop.toml").write_text(SHOP, encoding="utf-8-sig")
    (tmp_path / "day.csv").write_text("minute,requests\n0,600\n1,1200\n")
    scenario = load_scenario(tmp_path / "shop.toml")
    steps = run(scenario, 2)
    assert [step.metrics.offered_rps for step in steps] == [10, 20]
    assert (steps[0].usd_per_hour["list_price"], steps[0].usd_per_hour["egress"]) == (2.5, 0)
    assert (scenario.name, scenario.prices.version) == ("shop", f"{CATALOGUE.version}+custom")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('trafic_rps = 1\nresources = [{ id = "a", kind = "compute" }]', "unknown field `trafic_rps`"),
        ('traffic_rps = nan\nresources = [{ id = "a", kind = "compute" }]', "traffic_rps must be between"),
        (
            'resources = [{ id = "a", kind = "compute", size = "m5" }]',
            "resource 'a': unknown aws compute size",
        ),
        ("resources = [", "Invalid value"),
    ],
)
def test_a_bad_scenario_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml: .*{message}"):
        load_scenario(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: load_scenario("storefrnt"), "one of burst_credits"),
        (lambda: service(app(size="m5.lage")), "'m5.lage'; choose from .*'m5.large'"),
        (lambda: service(app(provider="ibm")), "unknown provider 'ibm'"),
        (lambda: service(app(), db(provider="oci")), "no database sizes for oci"),
        (lambda: service(connections=(Connection("app", "dbb"),)), "'app' -> 'dbb': unknown resource 'dbb'"),
        (lambda: service(connections=(Connection("db", "app"),)), "from database to compute is not modelled"),
        (
            lambda: service(app(), app(id="b"), connections=(Connection("app", "b"), Connection("b", "app"))),
            "cycle",
        ),
        (lambda: service(app(), connections=(Connection("app", "app"),)), "cycle: 'app' -> 'app'"),
        (lambda: service(app(), app()), "two resources have the id 'app'"),
        (lambda: service(db()), "needs a compute resource"),
        (lambda: service(*(app(id=str(n)) for n in range(1001))), "at most 1,000 resources"),
        (lambda: service(rps=-1), "traffic_rps must be between 0"),
        (lambda: Ramp(to_rps=-5, duration_steps=3), "to_rps must be between 0"),
        (lambda: Points(points=((0, 1), (0, 2))), "two points are at step 0"),
        (lambda: Resource(id="k", kind="kubernetes"), "'kubernetes' is not modelled"),
        (lambda: app(max_connections=5), "max_connections is not modelled for compute"),
        (lambda: Failure(type="permanent_data_loss"), "not modelled"),
        (lambda: service(failures=(Failure(type="az_outage", zone="z"),)), "matches no resource"),
        (lambda: steady_state(profile="light"), "unknown profile 'light'"),
        (lambda: steady_state(app_count=0), "at least one instance"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        Episode(make())


@pytest.mark.parametrize(
    ("pattern", "rates"),
    [
        (Step(start_step=1, end_step=3, to_rps=5), [100, 5, 5, 100, 100]),
        (Ramp(start_step=1, to_rps=200, duration_steps=2), [100, 100, 150, 200, 200]),
        (Burst(peak_rps=900, duration_steps=1, period_steps=3), [900, 100, 100, 900, 100]),
        (Wave(amplitude_rps=150, period_steps=4), [100, 250, 100, 0, 100]),
        (Points(points=((3, 30), (1, 10))), [10, 10, 20, 30, 30]),
    ],
)
def test_patterns(pattern, rates):
    assert [step.metrics.offered_rps for step in run(service(rps=100, patterns=(pattern,)), 5)] == approx(
        rates
    )


def test_a_daily_cycle_peaks_at_three_in_the_afternoon():
    scenario = service(rps=100, patterns=(Daily(swing=0.5, variation=0),), tick_seconds=3600)
    rates = [step.metrics.offered_rps for step in run(scenario, 24)]
    assert (rates[3], rates[9], rates[11], rates[15]) == approx((50, 100, 125, 150), abs=0.02)
