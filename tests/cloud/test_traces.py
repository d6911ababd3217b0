import numpy as np
import pytest
from pytest import approx

from rlverdict import InputError
from rlverdict.cloud import AutoscaleEnv, baseline, load_scenario, read_trace
from rlverdict.cloud.traffic import Trace
from tests.cloud.builders import run, service


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "trace.csv").write_text(text)
        return read_trace(tmp_path / "trace.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "timestamp,requests\n2026-01-02T23:58,60\n2026-01-02T23:59,90\n2026-01-03T00:00,1200\n",
        "timestamp,requests\n2026-01-03T00:00,1200\n2026-01-02T23:58,60\n2026-01-02T23:59,90\n",
        "\ufeffTraffic;\n\n Time ;RPS\n02.01.2026 23:58;1\n;\n02.01.2026 23:59;1,5\n03.01.2026 00:00;20\n",
        "time\trequests\n1/2/2026 11:58 PM\t60\n1/2/2026 11:59 PM\t90\n1/3/2026 12:00 AM\t1 200\n",
        "date,time,count\n2026-01-02,23:58,60\n2026-01-02,23:59,90\n2026-01-03,00:00,1200\n",
        "time,count\n2026-03-29T01:58+01:00,60\n2026-03-29T01:59+01:00,90\n2026-03-29T03:00+02:00,1200\n",
        "timestamp|value\n1767225600000|60\n1767225660000|90\n1767225720000|1200\n",
        "timestamp,requests\n46024.000000,60\n46024.000694,90\n46024.001389,1200\n",
        "time,count\n2 Jan 2026 23:58,60\n2 Jan 2026 23:59,90\n3 Jan 2026 00:00,1200\n",
        "minute,requests\n0,60\n1,90\n2,1.2e3\n",
    ],
)
def test_the_same_traffic_however_it_was_saved(read, text):
    assert read(text) == Trace(rates=(1, 1.5, 20), bin_seconds=60)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,rps\n0,1\n60,1\n120,1\n300,1\n", "line 5: a gap of 180 s"),
        ("t,rps\n0,1\n60,1\n60,2\n", "line 4: the time '60' is also on line 3"),
        ("t,rps\n0,1\n60,-1\n", "line 3: traffic must be between 0"),
        ("t,rps\n0,1\n60,nan\n", "line 3: rps is 'nan'"),
        ("t,rps\n0,1\n60,\n", "line 3: rps is ''"),
        ('t,requests\n0,"1,200"\n60,5\n', "line 2: .* could be 1200 or 1.2"),
        ("time,rps\n2026-01-01,1\nTotal,1\n", "line 3: cannot read the time 'Total'"),
        ("when,rps\n0,1\n", "no time column among 'when', 'rps'"),
        ("t,rps\n0,1\n", "at least two rows"),
    ],
)
def test_a_trace_that_cannot_be_trusted_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_tick_averages_the_bins_that_it_covers():
    trace = Trace(rates=(10, 20, 60), bin_seconds=40)
    rates = [step.metrics.offered_rps for step in run(service(patterns=(trace,)), 2)]
    assert rates == approx([(40 * 10 + 20 * 20) / 60, (20 * 20 + 40 * 60) / 60])


def test_training_and_held_out_days_never_meet():
    five_days = Trace(rates=(1, 2, 3, 4, 5), bin_seconds=86_400)

    def days(choice):
        scenario = load_scenario(service(rps=3), trace=five_days, days=choice)
        return {round(run(scenario, 1, seed)[0].metrics.offered_rps) for seed in range(10)}

    assert (days("training"), days("held-out"), days("all")) == ({1, 3, 5}, {2, 4}, {1, 2, 3, 4, 5})


def test_hpa_follows_a_day_of_the_nasa_trace(shared_data):
    env = AutoscaleEnv(trace=shared_data / "cloud" / "traces" / "nasa_http_jul95_1min.csv")
    policy, seen = baseline("hpa", env.scenario), [env.reset(seed=2)[0]]
    for _ in range(1440):
        observation, _, _, truncated, _ = env.step(policy(seen[-1]))
        seen.append(observation)
    load, nodes = np.array(seen)[:, [1, 9]].T
    assert truncated and env.totals.error_rate < 0.01
    assert np.corrcoef(load, nodes)[0, 1] > 0.85
