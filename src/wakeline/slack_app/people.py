"""Who may act from Slack."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from wakeline.briefing.wording import safe
from wakeline.delivery.slack.bot import Bot, UnknownUser, User, Workspace
from wakeline.model.access import Caller
from wakeline.model.clock import Clock
from wakeline.model.durations import MINUTE, Micros
from wakeline.model.errors import Forbidden, RemoteError
from wakeline.model.slack import is_group

T = TypeVar("T")

_REMEMBERED_FOR = MINUTE  # so leaving a group ends the access within this time
_OUTSIDER = "only people of the workspace that installed Wakeline may act here"


class People:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._known: dict[str, tuple[Micros, Any]] = {}

    async def caller(self, bot: Bot, responders: tuple[str, ...], user_id: str) -> Caller:
        """Raises Forbidden, or RemoteError if Slack does not say who that is."""
        is_listed = user_id in responders
        if not is_listed and not await self._is_in_a_group(bot, responders, user_id):
            raise Forbidden(
                "you are not among Wakeline's responders. An admin can add your member id, "
                f"{user_id}, under Settings → Slack in its console"
            )
        try:
            workspace, user = await asyncio.gather(
                self._recent("", bot.workspace), self._recent(user_id, partial(bot.user, user_id))
            )
        except UnknownUser:
            raise Forbidden(_OUTSIDER) from None
        if not _belongs(user, workspace):
            raise Forbidden(_OUTSIDER)
        if (user.is_restricted or user.is_ultra_restricted) and not is_listed:
            raise Forbidden(f"a guest may act only if an admin lists their member id, {user_id}")
        # People choose their own names, so the id goes with it.
        name = f"{safe(user.real_name or user.name or 'someone', 60)} (Slack {user_id})"
        return Caller(f"slack:{user_id}", name, frozenset({"read", "respond"}), is_person=True)

    async def _is_in_a_group(self, bot: Bot, responders: tuple[str, ...], user_id: str) -> bool:
        """A group that cannot be read keeps out none of the others' members."""
        lookups = (
            self._recent(one, partial(bot.members, one)) for one in responders if is_group(one)
        )
        groups = await asyncio.gather(*lookups, return_exceptions=True)
        if any(isinstance(members, list) and user_id in members for members in groups):
            return True
        if errors := [one for one in groups if isinstance(one, BaseException)]:
            raise max(errors, key=lambda one: isinstance(one, RemoteError) and one.transient)
        return False

    async def _recent(self, name: str, look_up: Callable[[], Awaitable[T]]) -> T:
        now = self._clock.now()
        self._known = {
            key: one for key, one in self._known.items() if 0 <= now - one[0] < _REMEMBERED_FOR
        }
        found: T = self._known[name][1] if name in self._known else await look_up()
        self._known.setdefault(name, (now, found))
        return found


def _belongs(user: User, workspace: Workspace) -> bool:
    """On Enterprise Grid, the organisation's other workspaces count as this one."""
    organisation = user.enterprise_user and user.enterprise_user.enterprise_id
    is_near = bool(organisation) and organisation == workspace.enterprise_id
    return (user.team_id == workspace.team_id or is_near) and not (user.is_stranger or user.deleted)
