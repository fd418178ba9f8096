import pytest

from lazarus_tasks.store import formats


@pytest.mark.parametrize(
    ("status", "action", "reason"),
    [
        ("ACK", "AWAITING_APPROVAL", "planned"),
        # Or a change to `mode: heal` would never take it up.
        ("ACK", "OBSERVED", "observed"),
        ("HEALING", "PENDING", "approved"),
    ],
)
def test_an_open_incident_of_the_first_format_gets_its_reason(status, action, reason):
    actions = [{"status": action, "outcome": None}]
    old = {"_id": "1", "status": status, "actions": actions, "pagedAt": None, "resolution": None}
    assert formats.incident(old)["reason"] == reason
