"""Which of a branch's commits are new.

GitHub lists them by date, so a merge brings in commits that sort among the stored ones, or below
them all. Their parents tell these from the history before the first poll.
"""

from collections.abc import Iterable

from wakeline.connectors.bodies import Fields
from wakeline.model.documents import Document


class BranchHistory:
    def __init__(self) -> None:
        self._parents: dict[str, list[str]] = {}  # in the order of the list
        self._stored: list[str] = []

    def add(self, item: Document, *, is_stored: bool) -> str:
        """The next commit of the list. Returns its hash."""
        commit = Fields(item.value)
        sha, parents = commit.text("sha", "id"), commit.at("parents").value
        parents = parents if isinstance(parents, list) else []
        self._parents[sha] = [Fields(parent).text("sha") for parent in parents]
        if is_stored:
            self._stored.append(sha)
        return sha

    def new(self) -> tuple[list[str], bool]:
        """The commits that no stored one descends from, and whether the list can hold no more."""
        listed = list(self._parents)
        if not self._stored:
            return listed, False
        above = listed[: listed.index(self._stored[-1])]
        new = self._with_ancestors(above) - self._with_ancestors(self._stored)
        return [sha for sha in listed if sha in new], new <= self._parents.keys()

    def _with_ancestors(self, commits: Iterable[str]) -> set[str]:
        found, waiting = set(), list(commits)
        while waiting:
            if (sha := waiting.pop()) not in found:
                found.add(sha)
                waiting += self._parents.get(sha, ())
        return found
