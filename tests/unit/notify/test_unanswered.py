from datetime import timedelta

import pytest

from lazarus_tasks.model.outbox import Paged
from lazarus_tasks.outage import approvals
from lazarus_tasks.stages.notify.follow_up import look
from tests.support import settings_from
from tests.unit.outage.site import Site, service

HOOK = {"type": "webhook", "url": "http://127.0.0.1:1"}
CHANNELS = [
    {"type": "pagerduty", "name": "first", "routingKey": "k", "apiUrl": "http://127.0.0.1:1"},
    HOOK | {"name": "second", "unansweredFor": "10m"},
    HOOK | {"name": "third", "unansweredFor": "20m"},
    HOOK | {"name": "others", "unansweredFor": "1m", "match": {"team": "search"}},
]


class PagedSite(Site):
    """Its one target is down, and has asked for an approval."""

    def __init__(self, folder):
        config = {"safetyRules": {"SERVICE_DOWN": "MANUAL"}, "targets": {"web": service()}}
        super().__init__(settings_from(folder, config | {"notifications": {"channels": CHANNELS}}))
        self.down.add("web")
        self.probe()
        self.paged = Paged(id=self.lead.id, key=self.lead.outage_id, channels=["first"])

    @property
    def lead(self):
        return self.incidents()[0]

    def after(self, minutes):
        self.wait(60 * minutes)
        self.letters = look(self.paged, self.lead, self.engine.inputs())
        return [letter.channel for letter in self.letters]


@pytest.fixture
def site(tmp_path):
    return PagedSite(tmp_path)


def test_an_unanswered_page_goes_down_the_line_once(site):
    assert (site.after(9.5), site.paged.check_at) == ([], site.now + timedelta(seconds=30))
    assert site.after(0.5) == ["second"]
    assert site.letters[0].notice.title.startswith("Unanswered for 10m. Approve RESTART_SERVICE")
    assert [site.after(9), site.after(1), site.after(60)] == [[], ["third"], []]


@pytest.mark.parametrize(
    "answer",
    [
        lambda site: site.decide("approve"),
        lambda site: site.decide("delay", site.now + timedelta(hours=1)),
        lambda site: site.engine.change(site.lead, lambda i, w: approvals.acknowledge(i, "ann", w)),
    ],
)
def test_an_answer_stops_it(site, answer):
    site.after(5)
    answer(site)
    assert not {"second", "third"} & set(site.after(30))


def test_a_fault_that_has_gone_wakes_nobody_else(site):
    site.after(9.9)
    site.down.clear()
    site.probe()
    assert site.after(0.2) == []


def test_a_hold_puts_it_off(site):
    site.hold(15 * 60)
    assert [site.after(14), site.after(1)] == [[], ["second"]]


def test_what_needs_a_person_after_their_answer_starts_the_wait_anew(site):
    site.after(8)
    site.incurable.add("web")
    site.decide("approve")
    assert [site.after(9), site.after(3)] == [[], ["second"]]


def test_an_outage_that_ends_while_muted_still_resolves_its_alert(site):
    until = site.now + timedelta(hours=1)
    site.engine.change(site.lead, lambda i, inputs: approvals.mute(i, "ann", until, inputs))
    site.down.clear()
    site.probe()
    assert site.after(2) == ["first"] and "all_clear" not in site.kinds()
    assert (site.letters[0].notice.kind, site.paged.open) == ("all_clear", False)
