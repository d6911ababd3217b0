import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.cloud_api import NO_OP, SHOP, answer, environment, refusal, simulation, submit
from tests.harness import WarmServer


@pytest.fixture
def admin(server):
    with server.http(server.new_key(["admin"])) as http:
        yield http


def bearer(made):
    return {"Authorization": f"Bearer {made['key']}"}


def test_every_route_with_no_key_another_owners_and_a_read_only_one(server):
    owner_id = str(uuid.uuid4())
    with (
        server.http(server.new_key(["admin"], owner_id=owner_id)) as api,
        server.http(server.new_key(["read"], owner_id=owner_id)) as read_only,
        server.http(server.new_key(["read", "write", "admin"])) as other,
        server.http() as nobody,
    ):
        source = simulation(api)
        answer(api.post(f"{source}/step"))
        env = environment(api, source)
        schedule = {"name": "n", "startTime": 0, "parameters": {"endTraffic": 1}}
        ids = {
            "simulationId": source.rpartition("/")[2],
            "environmentId": env.rpartition("/")[2],
            "jobId": submit(api, env, [[NO_OP]]).rpartition("/")[2],
            "patternId": answer(api.post(f"{source}/patterns", json=schedule | {"type": "step"}), 201)["id"],
            "failureId": answer(
                api.post(f"{source}/failures", json=schedule | {"type": "instance_down"}), 201
            )["id"],
            "keyId": answer(api.post("/api/keys", json={"name": "k"}), 201)["id"],
            "tokenId": answer(api.post("/api/register-tokens", json={"name": "t"}), 201)["id"],
            "scenarioId": "storefront",
        }
        bodies = {
            "step": {"action": NO_OP},
            "batch-step": {"steps": [{"action": NO_OP}]},
            "eval-episodes": {"actions": [[NO_OP]]},
            "events": {"message": "m"},
            "patterns": schedule | {"type": "step"},
            "failures": schedule | {"type": "instance_down"},
        }
        before = answer(api.get(source)), answer(api.get(env))
        paths = nobody.get("/openapi.json").json()["paths"]
        routes = [
            (m, path) for path in paths for m in paths[path] if re.match("/api/(?!keys/register)", path)
        ]
        assert len(routes) >= 39
        for method, template in routes:
            path, body = template.format(**ids), bodies.get(template.rpartition("/")[2], {})
            unknown = answer(nobody.request(method, path, json=body), 401)
            assert unknown["apiKeyAuth"]["next"] == {"method": "POST", "path": "/keys/register"}
            wrong = answer(nobody.request(method, path, json=body, headers=bearer({"key": "wrong"})), 401)
            assert wrong.keys() == {"error"}
            may_read = method == "get" and not re.search("keys|tokens", path)
            allowed = (200, 202) if may_read else (403,)
            assert read_only.request(method, path, json=body).status_code in allowed, (method, path)
            if "{" in template and "scenarios" not in template:
                denied = 404 if "{keyId}" in template else 403
                assert other.request(method, path, json=body).status_code == denied, (method, path)
                missing = template.format(**dict.fromkeys(ids, uuid.uuid4()))
                assert api.request(method, missing, json=body).status_code == 404, (method, path)
            elif method == "get" and "scenarios" not in template:
                assert not any(one in other.get(path).text for one in ids.values()), path
        theirs = {"simulationId": ids["simulationId"], "episodeConfig": {}}
        assert other.post("/api/rl/environments", json=theirs).status_code == 403
        assert (answer(api.get(source)), answer(api.get(env))) == before


def test_a_key_from_creation_to_revocation(admin, api):
    made = answer(admin.post("/api/keys", json={"name": "ci", "rateLimit": 3}), 201)
    assert (made["scopes"], made["rateLimit"]) == (["read", "write"], 3)
    listed = admin.get("/api/keys")
    assert made["id"] in listed.text and made["key"] not in listed.text
    assert api.get("/v1/workloads", headers=bearer(made)).status_code == 200
    assert api.post("/api/keys", json={"name": "x"}, headers=bearer(made)).status_code == 403
    answers = [api.get("/api/simulations", headers=bearer(made)) for _ in range(3)]
    assert [one.status_code for one in answers] == [200, 200, 429]
    assert int(answers[-1].headers["retry-after"]) > 0 and answers[-1].json().keys() == {"error"}
    answer(admin.delete(f"/api/keys/{made['id']}"))
    assert api.get("/api/simulations", headers=bearer(made)).status_code == 401


def test_a_user_id_shares_data_only_within_one_issuer(server, admin):
    def simulations_of(issuer, user_id):
        made = answer(issuer.post("/api/keys", json={"name": "k", "userId": user_id}), 201)
        return answer(issuer.get("/api/simulations", headers=bearer(made)))

    (own,) = answer(admin.get("/api/keys"))
    simulation(admin)
    first = answer(admin.post("/api/keys", json={"name": "k", "userId": "team"}), 201)
    answer(admin.post("/api/simulations", json=SHOP, headers=bearer(first)), 201)
    assert len(simulations_of(admin, "team")) == len(simulations_of(admin, own["userId"])) == 1
    assert len(answer(admin.get("/api/keys?userId=team"))) == 2
    with server.http(server.new_key(["admin"])) as rival, server.http(server.owner_key) as operator:
        for issuer in (rival, operator):
            assert simulations_of(issuer, "team") == simulations_of(issuer, own["userId"]) == []


def test_a_token_makes_one_key(server, admin):
    token = answer(
        admin.post("/api/register-tokens", json={"name": "t", "scopes": ["read"], "rateLimit": 9}), 201
    )
    with server.http() as nobody, ThreadPoolExecutor(6) as pool:
        body = {"name": "new", "token": token["token"]}
        answers = list(pool.map(lambda _: nobody.post("/api/keys/register", json=body), range(6)))
    assert sorted(one.status_code for one in answers) == [201] + [410] * 5
    made = next(one.json() for one in answers if one.is_success)
    assert (made["scopes"], made["rateLimit"]) == (["read"], 9)
    listed = admin.get("/api/register-tokens")
    assert listed.json()[0]["status"] == "used" and token["token"] not in listed.text
    assert admin.delete(f"/api/register-tokens/{token['id']}").status_code == 409


def test_registration_needs_a_living_token(server, admin):
    expired = answer(
        admin.post("/api/register-tokens", json={"name": "t", "expiresAt": "2020-01-01T00:00:00Z"}), 201
    )
    revoked = answer(admin.post("/api/register-tokens", json={"name": "t"}), 201)
    answer(admin.delete(f"/api/register-tokens/{revoked['id']}"))
    with server.http() as nobody:
        for token, status in ((expired["token"], 410), (revoked["token"], 410), ("guess", 401)):
            assert nobody.post("/api/keys/register", json={"name": "n", "token": token}).status_code == status
        assert refusal(nobody.post("/api/keys/register", json={"name": " n", "token": "t"}))[1] == "/name"
        assert refusal(nobody.post("/api/keys/register", json={"name": "n"})) == (
            "MISSING_REQUIRED",
            "/token",
        )


def test_a_token_ends_with_its_key(server, admin):
    token = answer(admin.post("/api/register-tokens", json={"name": "t", "scopes": ["admin"]}), 201)
    with server.http(server.owner_key) as operator:
        answer(operator.delete(f"/api/keys/{token['createdByKeyId']}"))
        (listed,) = (one for one in answer(operator.get("/api/register-tokens")) if one["id"] == token["id"])
        assert (listed["status"], listed["isActive"]) == ("revoked", False)
        assert (
            operator.post("/api/keys/register", json={"name": "n", "token": token["token"]}).status_code
            == 410
        )


def test_the_servers_owner_revokes_any_token(server, admin):
    token = answer(admin.post("/api/register-tokens", json={"name": "t"}), 201)
    with server.http(server.owner_key) as operator:
        answer(operator.delete(f"/api/register-tokens/{token['id'].upper()}"))
    assert admin.post("/api/keys/register", json={"name": "n", "token": token["token"]}).status_code == 410


@pytest.mark.parametrize("asked", [{}, {"rateLimit": 10**9, "expiresAt": "2999-01-01T00:00:00Z"}])
def test_nothing_that_a_key_makes_exceeds_its_rate_or_expiry(server, asked):
    limits = {"rateLimit": 50, "expiresAt": "2900-01-01T00:00:00Z"}
    body = {"name": "n", "scopes": ["admin"]} | asked
    with server.http(
        server.new_key(["admin"], rate_limit=50, expires_at=datetime(2900, 1, 1, tzinfo=UTC))
    ) as admin:
        token = answer(admin.post("/api/register-tokens", json=body), 201)
        registered = answer(
            admin.post("/api/keys/register", json={"name": "n", "token": token["token"]}), 201
        )
        direct = answer(admin.post("/api/keys", json=body), 201)
        grandchild = answer(admin.post("/api/keys", json=body, headers=bearer(registered)), 201)
        smaller = {"rateLimit": 7, "expiresAt": "2800-01-01T00:00:00Z"}
        assert answer(admin.post("/api/keys", json=body | smaller), 201).items() >= smaller.items()
    for made in (token, registered, direct, grandchild):
        assert made.items() >= limits.items()


def test_open_registration_needs_none(tmp_path):
    with WarmServer(tmp_path, arguments=["--open-registration"]) as server, server.http() as nobody:
        made = answer(nobody.post("/api/keys/register", json={"name": "n"}), 201)
        assert made["scopes"] == ["read", "write"]
        assert answer(nobody.get("/api/simulations", headers=bearer(made))) == []


def test_bad_keys_are_refused_at_the_field(admin):
    for field, value in [
        ("name", "a\0"),
        ("userId", "\0"),
        ("scopes", []),
        ("rateLimit", 10**30),
        ("expiresAt", "9999-12-31T23:59:59-23:00"),
    ]:
        assert refusal(admin.post("/api/keys", json={"name": "k", field: value}))[1] == f"/{field}"


def test_the_openapi_document_resolves(api):
    document = api.get("/openapi.json")
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', document.text)) <= set(
        document.json()["components"]["schemas"]
    )


def test_the_api_page_has_every_route_and_asks_no_other_host(server):
    with server.http() as nobody:
        page, document = nobody.get("/docs").text, nobody.get("/openapi.json").json()
    routes = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    assert set(re.findall(r"<b>(\w+)</b> <code>(.*?)</code>", page)) == routes
    links = set(re.findall(r'(?:href|src)="(.*?)"', page))
    anchors = {f"#{name}" for name in re.findall(r'id="(.*?)"', page)}
    assert links - anchors == {"/", "/openapi.json", "/static/icon.svg"}
    assert "collapseThreshold" in page and "<script" not in page
