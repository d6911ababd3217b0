import re

import pytest
from playwright.sync_api import expect

from tests.events import event, marked, paired, phase, report
from tests.harness import rlverdict

HOSTILE = '<img src=x onerror="alert(1)">&?#/..'


def page_of(server, path):
    return server.url + path.replace("/v1/workloads", "/runs")


def test_the_printed_link_signs_in_once(page, server):
    link = re.search(r"http\S+token=\S+", server.log.read_text())[0]
    page.goto(link)
    expect(page.get_by_text("rlverdict.Run(")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Lax" and server.owner_key not in cookie["value"]
    with server.http() as stranger:
        assert stranger.get(link).status_code == 401
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()
        assert stranger.get("/", headers={"Cookie": f"{cookie['name']}={cookie['value']}"}).status_code == 303


def test_from_the_list_to_a_lost_task(signed_in, api):
    events = paired(53, 2, 36, 9)
    events[53] |= {"task_id": HOSTILE, "input": "Which?", "output": HOSTILE}
    events[153] |= {"task_id": HOSTILE, "input": "Which?", "output": "</pre><script>alert(2)</script>"}
    path = report(api, events, name=HOSTILE)
    page = signed_in
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator(".sentence")).to_have_text(api.get(f"{path}/rl-verdict").json()["sentence"])
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("Page 2")).to_be_visible()
    page.get_by_role("link", name="Lost 2").click()
    expect(page.locator("#tasks tbody tr")).to_have_count(2)
    page.reload()
    page.locator("#tasks").get_by_role("link", name=HOSTILE).press("Enter")
    expect(page.locator("pre")).to_have_text(["Which?", HOSTILE, "Which?", "</pre><script>alert(2)</script>"])


def test_a_run_updates_while_it_is_watched(signed_in, server, api):
    path = report(api, phase("baseline", 5, 30))
    signed_in.goto(page_of(server, path))
    expect(signed_in.locator(".sentence")).to_contain_text("no scored evaluation")
    training = [
        event("training", "x", reward=step / 10, step=step, rewards={"format": 1}) for step in range(9)
    ]
    api.post(f"{path}/rl-events", json={"events": training + phase("evaluation", 25, 30)})
    expect(signed_in.locator(".sentence")).to_contain_text("Improved: 16.7% to 83.3%", timeout=15_000)
    expect(signed_in.get_by_role("img", name="reward from 0 to 0.8")).to_be_visible()


def test_search_and_comparing_two_runs(signed_in, api):
    report(api, phase("evaluation", 25, 30), name="strong")
    report(api, phase("evaluation", 5, 30), name="weak")
    page = signed_in
    page.get_by_role("searchbox").fill("WEA")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="weak").click()
    page.get_by_role("link", name="Compare with another run").click()
    page.locator("select[name=before]").select_option(index=2)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".sentence")).to_contain_text("Regressed: 83.3% to 16.7%")
    page.get_by_role("link", name="t7", exact=True).click()
    expect(page.locator(".badge")).to_contain_text(["Passed", "Failed"])


def test_a_phone_needs_no_sideways_scrolling(signed_in, server, api):
    path = report(
        api, [*paired(3, 1, 4, 2), event("baseline", "long" * 32, event_id="long")], name="name" * 30
    )
    signed_in.set_viewport_size({"width": 360, "height": 700})
    for url in (server.url, page_of(server, path), f"{server.url}/compare"):
        signed_in.goto(url)
        assert signed_in.evaluate("document.documentElement.scrollWidth") == 360


def test_the_report_opens_offline(page, tmp_path):
    events = paired(3, 1, 14, 2)
    events[23]["output"] = HOSTILE
    (tmp_path / "run.log").write_text(marked(events))
    assert rlverdict("summarize", tmp_path / "run.log", "--html", tmp_path / "report.html").returncode == 0
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".sentence")).to_contain_text("Improved: 20% to 85%")
    page.get_by_text("Lost 1").click()
    page.locator("details:visible summary").click()
    expect(page.locator("pre:visible")).to_have_text(HOSTILE)


def test_pages_belong_to_their_owner(server, api, key):
    path = page_of(server, report(api, paired(1, 0, 0, 0)))
    with server.http() as browser:
        assert browser.get(path).headers["location"].startswith("/sign-in?next=%2Fruns")
        assert browser.post("/sign-in", data={"key": server.new_key(["write"])}).status_code == 401
        assert (
            browser.post("/sign-in", data={"key": key}, headers={"Sec-Fetch-Site": "cross-site"}).status_code
            == 403
        )
        assert (
            browser.post("/sign-in", data={"key": server.new_key(), "next": "//elsewhere"}).headers[
                "location"
            ]
            == "/"
        )
        refused = browser.get(path)
        assert (
            refused.status_code == 404 and "default-src 'none'" in refused.headers["content-security-policy"]
        )
        assert browser.get("/v1/workloads").status_code == 401


@pytest.mark.parametrize("rewards", [(1e308, -1e308), (5e-324, 0.0), (1e11, 1e11), (0.0, 0.0), (-3.5, -3.5)])
def test_odd_rewards_still_draw(server, api, key, rewards):
    events = [
        event(
            name,
            f"t{i}",
            None,
            reward=reward,
            step=2**53 * i if name != "baseline" else 0,
            rewards={"x": reward},
        )
        for name in ("baseline", "training", "evaluation")
        for i, reward in enumerate(rewards)
    ]
    with server.http() as browser:
        browser.post("/sign-in", data={"key": key})
        for path in (page_of(server, report(api, events)), "/"):
            answer = browser.get(path)
            assert answer.status_code == 200 and "nan%" not in answer.text
