import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from synedrix.domain.errors import Refused
from synedrix.services.audit.webhooks import is_allowed
from tests.api.support import GATED, QUICK
from tests.tenants import eventually

ALLOWED = ["https://hooks.example.com/acme", "http://relay.example:8080"]


async def delivered(tenant):
    """Deliveries are queued with their events, so an empty queue means that nothing more will come."""

    async def drained():
        return not await tenant.rows(
            "SELECT FROM platform.due_work WHERE kind = 'deliver' AND tenant_id = $1", tenant.id
        )

    await eventually(drained)


async def test_a_request_for_approval_is_sent_signed(acme, receiver):
    hook = await acme.admin.add_webhook(receiver.url)
    goal = await acme.alice.run({"tasks": [GATED["tasks"][0] | {"task_id": "支払", "input_payload": {"iban": "DE89"}}]})
    await delivered(acme)

    [request] = receiver.received
    message = Webhook(hook.secret).verify(request.body, request.headers)
    assert (message["type"], message["data"]["entity_id"]) == ("approval.requested", goal.approvals[0].approval_id)
    assert request.headers["webhook-id"] == message["data"]["event_id"]
    assert b"DE89" not in request.body
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(request.body.replace(b"requested", b"approved"), request.headers)


async def test_a_delivery_is_retried_under_one_id_until_it_is_taken(acme, receiver):
    receiver.answers = ["500 Internal Server Error", "429 Too Many Requests\r\nSet-Cookie: session=acme; Path=/"]
    hook = await acme.admin.add_webhook(receiver.url)
    await acme.alice.run(GATED)
    await delivered(acme)

    assert len(receiver.received) == 3
    assert len({(request.headers["webhook-id"], request.body) for request in receiver.received}) == 1
    for request in receiver.received:
        assert Webhook(hook.secret).verify(request.body, request.headers)
        assert "cookie" not in request.headers


async def test_a_redirect_is_a_failure_and_is_not_followed(acme, receiver):
    receiver.answers = [f"307 Temporary Redirect\r\nLocation: {receiver.url}/elsewhere"]
    await acme.admin.add_webhook(receiver.url)
    await acme.alice.run(GATED)
    await delivered(acme)
    assert [request.url for request in receiver.received] == [receiver.url] * 2


async def test_a_webhook_gets_only_its_types_from_its_own_tenant_and_instance(acme, new_tenant, receiver):
    zeta, eu = await new_tenant(), await acme.client("eva", "admin", business_instance_id="eu")
    await acme.admin.add_webhook(f"{receiver.url}/all", event_types=["goal.completed", "goal.comp*"])
    own = await eu.add_webhook(f"{receiver.url}/eu", event_types=["os.outcome.*"])
    removed = await acme.admin.add_webhook(f"{receiver.url}/removed", event_types=["*"])
    await acme.admin.remove_webhook(removed.webhook_id)
    whole, regional, _ = [await client.run(QUICK) for client in (acme.alice, eu, zeta.alice)]
    await delivered(acme)
    await delivered(zeta)

    found = [(r.url.removeprefix(receiver.url), r.event["goal_id"], r.event["event_type"]) for r in receiver.received]
    assert sorted(found) == [
        ("/all", whole.goal_id, "goal.completed"),
        ("/all", regional.goal_id, "goal.completed"),
        ("/eu", regional.goal_id, "os.outcome.succeeded"),
    ]
    assert [hook.webhook_id for hook in await eu.webhooks()] == [own.webhook_id]


async def test_removing_a_webhook_ends_its_retries(acme, receiver):
    receiver.answers = ["500 Internal Server Error"] * 12
    hook = await acme.admin.add_webhook(receiver.url)
    await acme.alice.run(GATED)
    await eventually(lambda: receiver.received)
    await acme.admin.remove_webhook(hook.webhook_id)
    await delivered(acme)
    assert receiver.answers


async def test_the_secret_is_never_listed(acme, http, hooks_url):
    hook = await acme.admin.add_webhook(hooks_url)
    listing = await http.get("/v1/webhooks")
    assert [item["webhook_id"] for item in listing.json()["items"]] == [hook.webhook_id]
    assert hook.secret.removeprefix("whsec_") not in listing.text + repr(hook)


async def test_an_address_off_the_allow_list_is_refused(acme, hooks_url):
    with pytest.raises(Refused, match="SYNEDRIX_WEBHOOK_ALLOW"):
        await acme.admin.add_webhook(f"{hooks_url}-other")
    assert await acme.admin.webhooks() == []


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.example.com/acme",
        "https://hooks.example.com/acme/a/b?token=1",
        "https://hooks.example.com/acme?token=1",
        "HTTPS://Hooks.Example.com:443/acme/",
        "http://relay.example:8080",
        "http://relay.example:8080/any",
    ],
)
def test_an_address_under_an_entry_is_allowed(url):
    assert is_allowed(url, ALLOWED)
    assert not is_allowed(url, [])


@pytest.mark.parametrize(
    "url",
    [
        "",
        "hooks.example.com/acme",
        "http://hooks.example.com/acme",
        "ftp://hooks.example.com/acme",
        "https://hooks.example.com:444/acme",
        "https://hooks.example.com:x/acme",
        "https://hooks.example.com.other.example/acme",
        "https://sub.hooks.example.com/acme",
        "https://hooks.example.com@other.example/acme",
        "https://user:word@hooks.example.com/acme",
        "https://other.example/#https://hooks.example.com/acme",
        "https://hooks.example.com/",
        "https://hooks.example.com/acme-other",
        "https://hooks.example.com/acme%2Fother",
        "https://hooks.example.com/acme/../other",
        "https://hooks.example.com/acme/%2e%2e/other",
        "https://hooks.example.com/acme/%252e%252e/other",
        "https://hooks.example.com/acme/..;/other",
        "https://hooks.example.com/acme/..\\other",
        "https://hooks.example.com/acme/\r\nHost: other.example",
        "https://xn--/acme",
        "http://relay.example",
    ],
)
def test_any_other_address_is_not(url):
    assert not is_allowed(url, ALLOWED)
