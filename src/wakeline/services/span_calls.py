"""Calls, addresses and dependencies, from spans and their children."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wakeline.connectors.otlp.peers import SYSTEMS
from wakeline.model.durations import SECOND, Micros
from wakeline.model.events import Position
from wakeline.model.services import SEVERAL
from wakeline.services.facts import Fact
from wakeline.store.events.calls import SpanCall

# An SDK exports every five seconds, and a collector may hold a batch for some more.
CHILD_DELAY = 20 * SECOND
MAX_DEPENDENCIES = 30  # of one caller: a crawler or a sender of webhooks calls any number of hosts
_MAX_EXAMPLES = 300
_SERVER, _PRODUCER = 2, 4

Payloads = Mapping[Position, Mapping[str, Any]]


def examples_needed(calls: Sequence[SpanCall]) -> list[Position]:
    """The spans whose payloads say what their labels do not: their kind, and the peer's."""
    of_peers = {call.peer: call.position for call in reversed(calls) if call.peer}
    wanted = [of_peers[call.peer] for call in calls if call.peer]
    own_children = [call.child_position for call in calls if call.callee == call.caller]
    return [*list(dict.fromkeys(wanted))[:_MAX_EXAMPLES], *own_children[:_MAX_EXAMPLES]]


def span_facts(calls: Sequence[SpanCall], payloads: Payloads, now: Micros) -> Iterator[Fact]:
    # A database has no child span, and the child of a message is not the broker.
    stores = {call.peer for call in calls if _calls_a_store(payloads.get(call.position, {}))}
    answered: defaultdict[str, list[SpanCall]] = defaultdict(list)
    unanswered = []
    for call in calls:
        is_remote = call.callee not in ("", call.caller)
        if is_remote:
            yield Fact("call", call.caller, call.callee, _sources(call), call.arrival)
        if not call.peer or (call.is_nested and not is_remote):
            continue  # one library's span around another's, which says more
        is_to_itself = payloads.get(call.child_position, {}).get("kind") == _SERVER
        if call.peer not in stores and (is_remote or is_to_itself):
            answered[call.peer].append(call)
        elif call.peer in stores or call.first_end <= now - CHILD_DELAY:
            unanswered.append(call)
    for peer, own in answered.items():
        key = own[0].callee if len({call.callee for call in own}) == 1 else SEVERAL
        yield Fact("address", peer, key, _sources(own[0]), max(call.arrival for call in own))
    counts: Counter[str] = Counter()
    for call in unanswered:
        if call.peer not in answered and counts[call.caller] < MAX_DEPENDENCIES:
            counts[call.caller] += 1
            yield Fact("call", call.caller, call.peer, (call.source,), call.arrival)


def _calls_a_store(span: Mapping[str, Any]) -> bool:
    attributes = span.get("attributes")
    names_one = isinstance(attributes, dict) and any(name in attributes for name in SYSTEMS)
    return names_one or span.get("kind") == _PRODUCER


def _sources(call: SpanCall) -> tuple[str, ...]:
    return tuple(sorted({call.source, call.child_source}))
