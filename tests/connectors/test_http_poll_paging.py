import contextlib
import json
import random

import pytest

from tests.support.clock import START
from tests.support.mock_http import MockServer, Reply
from tests.support.polled_api import Killed, PolledApi
from wakeline.connectors.http_poll import walk
from wakeline.model.durations import SECOND
from wakeline.model.errors import RemoteError
from wakeline.model.times import iso


class Listing(MockServer):
    """A list in numbered pages with Link headers and ETags, as GitHub serves one."""

    def __init__(self, ids, size=6, item=lambda n: {"id": n}):
        super().__init__(self._page)
        self.ids, self._size, self._item = list(ids), size, item
        self.refuse = lambda page: None

    def asked(self):
        """The pages asked for since the last call."""
        pages = [int(sent.query.get("page", 1)) for sent in self.requests]
        self.requests.clear()
        return pages

    def _page(self, sent):
        page = int(sent.query.get("page", 1))
        if refusal := self.refuse(page):
            return refusal
        ids = self.ids[(page - 1) * self._size : page * self._size]
        headers = {"ETag": f'"{hash(tuple(ids))}"'}
        if sent.headers["If-None-Match"] == headers["ETag"]:
            return Reply(304)
        if page * self._size < len(self.ids):
            headers["Link"] = f'<?page=1>; rel="first", <?page={page + 1}>; rel="next"'
        return Reply(200, [self._item(n) for n in ids], headers)


def down(high, low=0):
    return list(range(high, low, -1))


def commit(n):
    return {"id": f"{n * 7919 % 1009}x", "commit": {"date": iso(START + n * SECOND)}}


def linked(items, link):
    return Reply(200, items, {"Link": link})


@pytest.mark.parametrize(
    "link, path",
    [
        ('</v1/b?f=a;b,c>; rel="next"', "/v1/b?f=a;b,c"),
        ('<a>; rel=prev; title="x, <y>; rel=next", <b>; REL=Next', "/v1/b"),
        ('<b>; rel="next last"', "/v1/b"),
        ('<b>; rel="prev"', None),
        ('<b>; rel="next"; results="false"', None),
    ],
)
async def test_the_link_header_is_followed_as_given(clock, link, path):
    with MockServer(linked([{"id": 1}], link), [{"id": 2}]) as api:
        await PolledApi(clock, api.url + "/v1/a").poll()
    assert [sent.path for sent in api.requests[1:]] == ([path] if path else [])


async def test_a_field_can_hold_the_next_url(clock):
    with MockServer({"r": [{"id": 1}], "l": {"next": "?p=2"}}, {"r": [{"id": 2}], "l": {}}) as api:
        source = PolledApi(clock, api.url + "/v1", payload_key="r", next_page_field="l.next")
        await source.poll()
    assert source.ids == [1, 2] and api.requests[1].path == "/v1?p=2"
    assert [page.caught_up for page in source.pages] == [False, True]


async def test_a_token_goes_in_the_query_or_the_body_and_crosses_an_empty_page(clock):
    pages = [{"r": [{"id": 1}], "n": "a+b&c"}, {"r": [], "n": 3}, {"r": [{"id": 2}], "n": ""}]
    paging = {"payload_key": "r", "next_page_field": "n", "next_page_param": "page.at"}
    with MockServer(*pages, *pages) as api:
        get = PolledApi(clock, api.url + "?q=x&page.at=0", **paging)
        post = PolledApi(clock, api.url, method="POST", body={"page": {"size": 5}}, **paging)
        await get.poll()
        await post.poll()
    assert get.ids == post.ids == [1, 2]
    assert api.requests[1].query == {"q": "x", "page.at": "a+b&c"}
    assert api.requests[5].json == {"page": {"size": 5, "at": 3}}


async def test_a_token_without_its_parameter_is_an_error_with_the_fix(clock):
    with MockServer({"n": "abc"}) as api, pytest.raises(RemoteError, match="set next_page_param"):
        await PolledApi(clock, api.url, next_page_field="n").poll()


async def test_secrets_go_to_later_pages_of_the_same_origin_only_and_not_in_the_cursor(clock):
    with MockServer(Reply(401)) as other, MockServer() as home:
        home.script(
            linked([{"id": 1}], "<?page=2&api_key=canary-q>; rel=next"),
            linked([{"id": 2}], f"<{other.url}/?page=3&api_key=canary-q>; rel=next"),
        )
        url = home.url.replace("//", "//u:canary-p@") + "?api_key=canary-q"
        source = PolledApi(clock, url, credential="canary-c", credential_header="X-Key")
        with pytest.raises(RemoteError, match="gets no headers or credential"):
            await source.poll()
    first, second = home.requests
    assert second.query == {"page": "2", "api_key": "canary-q"}
    assert second.headers.items() == first.headers.items()
    [foreign] = other.requests
    assert "canary" not in f"{foreign.path} {foreign.headers}"
    assert foreign.headers["Authorization"] is None
    assert "canary" not in json.dumps([page.cursor for page in source.pages])


async def test_a_place_that_holds_a_secret_is_not_saved_and_is_read_at_once(clock, monkeypatch):
    monkeypatch.setattr(walk, "PAGES_PER_POLL", 1)
    with MockServer(linked([{"id": 1}], "</canary/2>; rel=next"), [{"id": 2}]) as api:
        source = PolledApi(clock, api.url, credential="canary")
        await source.poll()
    assert source.ids == [1, 2] and "canary" not in str([page.cursor for page in source.pages])


async def test_a_loop_ends_the_poll_and_is_reported(clock):
    with MockServer({"r": [{"id": 1}], "n": "same"}) as api:
        paging = {"payload_key": "r", "next_page_field": "n", "next_page_param": "ignored"}
        source = PolledApi(clock, api.url, **paging)
        await source.poll()
    assert source.ids == [1] and "loop" in source.problems["unusable_cursor"].sample


@pytest.mark.parametrize("later", [[], [{"id": 1}]], ids=["empty", "repeated"])
async def test_endless_pages_with_nothing_in_them_end(clock, later):
    with MockServer() as api:
        api.script(
            linked([{"id": 1}], "<?p=0>; rel=next"),
            lambda _: linked(later, f"<?p={len(api.requests)}>; rel=next"),
        )
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
    assert len(api.requests) == 6 and "unusable_cursor" in source.problems


async def test_an_oldest_first_list_is_read_to_its_end_at_every_poll(clock):
    with Listing(range(12)) as api:
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
        api.ids.append(12)  # the first two pages, and their ETags, stay the same
        await source.poll()
    assert source.ids == list(range(13))


@pytest.mark.parametrize("item", [lambda n: {"id": n}, commit], ids=["by_id", "by_time"])
async def test_a_newest_first_list_is_read_only_as_far_as_it_is_new(clock, item):
    with Listing(down(60), item=item) as api:
        source = PolledApi(clock, api.url, id_field="id")
        assert len(await source.poll()) == 60 and len(api.asked()) == 10
        assert await source.poll() == [] and api.requests[0].headers["If-None-Match"]
        assert api.asked() == [1]
        api.ids[:0] = down(74, 60)
        assert len(await source.poll()) == 14 and api.asked() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "ids, settings, pages",
    [
        (down(18), {"order": "any"}, [1, 2, 3]),
        ("qwertyuiopasdfghjk", {}, [1, 2, 3]),
        ("qwertyuiopasdfghjk", {"order": "newest_first"}, [1]),
        (range(18), {"follow_pages": False}, [1]),
    ],
)
async def test_settings_overrule_what_the_items_suggest(clock, ids, settings, pages):
    with Listing(ids) as api:
        source = PolledApi(clock, api.url, id_field="id", **settings)
        await source.poll()
        api.asked()
        await source.poll()
        assert api.asked() == pages


async def test_an_item_that_turns_up_deep_in_the_list_is_found_by_the_hourly_recheck(clock):
    with Listing(n for n in down(30) if n != 2) as api:
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
        api.ids = down(30)
        api.asked()
        asked = []
        for gap in ("1h", "10s", "10s", "10s", "10s"):
            await source.poll(after=gap)
            asked.append(api.asked())
            assert source.pages[-1].caught_up
    assert asked == [[1, 2], [1, 3], [1, 4], [1, 5], [1]] and source.ids[-1] == 2


async def test_old_pages_are_not_forgotten_while_only_the_first_is_read(clock):
    with Listing(down(18)) as api:
        source = PolledApi(clock, api.url, id_field="id")
        for gap in ["10s", "10s", "8d"] * 5:
            await source.poll(after=gap)
    assert source.ids == down(18)


async def test_without_ids_a_history_is_stored_once_and_its_first_page_every_poll(clock):
    with Listing(down(30), item=commit) as api:
        source = PolledApi(clock, api.url)
        assert [len(await source.poll()) for _ in range(3)] == [30, 6, 6]


async def test_a_long_list_is_resumed_and_new_items_do_not_wait_for_it(clock, monkeypatch):
    monkeypatch.setattr(walk, "PAGES_PER_POLL", 4)
    with Listing(down(48)) as api:
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
        assert not source.pages[-1].caught_up
        api.ids.insert(0, 49)
        assert (await source.poll())[0].item.value == {"id": 49}
        await source.poll()
    assert sorted(source.ids) == list(range(1, 50)) and source.pages[-1].caught_up


async def test_a_burst_is_not_lost_to_a_kill_after_its_first_page(clock):
    with Listing(down(18)) as api:
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
        api.ids = down(40)
        with pytest.raises(Killed):
            await source.poll(killed_at_page=1)
        await source.poll()
    assert sorted(source.ids) == list(range(1, 41))


async def test_a_burst_larger_than_the_rate_limit_drains(clock):
    with Listing(down(12)) as api:
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
        api.ids = down(60)
        api.refuse = lambda _: len(api.requests) > 3 and Reply(429, "", {"Retry-After": "60"})
        for _ in range(5):
            api.asked()
            with contextlib.suppress(RemoteError):
                await source.poll()
    assert sorted(source.ids) == list(range(1, 61)) and source.pages[-1].caught_up


async def test_a_saved_place_that_has_expired_is_reached_again_from_the_start(clock, monkeypatch):
    monkeypatch.setattr(walk, "PAGES_PER_POLL", 2)
    with Listing(down(24)) as api:
        source = PolledApi(clock, api.url, id_field="id")
        await source.poll()
        monkeypatch.undo()
        api.refuse = lambda page: page > 1 and Reply(410)
        await source.poll()
        api.refuse = lambda page: None
        await source.poll()
    assert source.ids == down(24)


async def test_an_api_that_refuses_deep_pages_is_reported_and_not_walked_for_ever(clock):
    with Listing(down(60)) as api:
        api.refuse = lambda page: page > 3 and Reply(422, "only 18 results are available")
        source = PolledApi(clock, api.url, id_field="id")
        for _ in range(3):
            with pytest.raises(RemoteError, match="on a later page: HTTP 422"):
                await source.poll()
        api.asked()
        await source.poll()
        assert api.asked() == [1] and "only 18" in source.problems["unusable_cursor"].sample


@pytest.mark.parametrize("newest_first", [True, False])
@pytest.mark.parametrize("seed", range(4))
async def test_every_item_is_stored_once_through_bursts_errors_and_kills(
    clock, monkeypatch, seed, newest_first
):
    monkeypatch.setattr(walk, "PAGES_PER_POLL", 5)
    chance, count = random.Random(seed), 10
    with Listing([]) as api:
        source = PolledApi(clock, api.url, id_field="id")
        api.refuse = lambda _: chance.random() < 0.2 and Reply(chance.choice([400, 429, 503]))
        for _ in range(12):
            count += chance.choice([0, 0, 1, 7, 15])
            api.ids = sorted(down(count), reverse=newest_first)
            with contextlib.suppress(RemoteError, Killed):
                await source.poll(killed_at_page=chance.choice([None, None, 1, 2]))
        api.refuse = lambda _: None
        for gap in ["10s"] * 10:
            await source.poll(after=gap)
    assert sorted(source.ids) == list(range(1, count + 1))
