"""One poll of a repository: its branch's new commits, then its pull requests."""

from collections.abc import AsyncGenerator
from itertools import count
from typing import Any
from urllib.parse import quote, urlencode

from wakeline.connectors.base import Page, Poll, Record
from wakeline.connectors.bodies import Fields, with_fields
from wakeline.connectors.github.config import GitHubConfig
from wakeline.connectors.github.history import BranchHistory
from wakeline.connectors.github.records import commit_record, pull_record
from wakeline.model.documents import Document, decode_text, parse_document
from wakeline.model.durations import Micros
from wakeline.model.errors import Invalid, RemoteError

_LARGEST_PAGE = 100
_MOST_READ = 1000  # commits, or pull requests, in one poll
_MOST_FILES = 50
_LONGEST_PATCH = 4000
_NOT_MODIFIED, _EMPTY_REPOSITORY = 304, 409


class RepositoryPoll:
    def __init__(self, config: GitHubConfig, poll: Poll) -> None:
        self._config = config
        self._poll = poll
        self._repo = config.repo or ""
        # The branch, when commits were last read, the newest change of a pull request, and ETags.
        self._cursor: dict[str, Any] = dict(poll.cursor or {})

    async def pages(self) -> AsyncGenerator[Page]:
        cursor, began = self._cursor, self._poll.clock.now()
        branch = self._config.branch or await self._default_branch()
        last_read = cursor.get("commits_read") if cursor.get("branch") == branch else None
        commits = await self._commits(branch, last_read)
        cursor |= {"branch": branch, "commits_read": began}
        yield Page(commits, dict(cursor))
        if self._config.prs:
            pulls = await self._pull_requests()
            yield Page(pulls, dict(cursor))

    async def _default_branch(self) -> str:
        repository = await self._get("", etag="repository_etag")
        branch = Fields(repository.value).text("default_branch") if repository else ""
        branch = branch or self._cursor.get("branch", "")
        if not branch:
            raise RemoteError("the reply names no default branch; check api_url, or set `branch`")
        return branch

    async def _commits(self, branch: str, last_read: Micros | None) -> list[Record]:
        """Oldest first. Pages go back until each new commit is known to lead to a stored one."""
        size = _LARGEST_PAGE if last_read else min(self._config.limit, _LARGEST_PAGE)
        listed: dict[str, tuple[Document, Record]] = {}
        history, new = BranchHistory(), list[str]()
        async for items in self._list("commits", size, sha=branch):
            page = [(item, commit_record(item, self._repo, branch)) for item in items]
            known = await self._poll.known([one.identity or 0 for _, one in page])
            for item, record in page:
                listed[history.add(item, is_stored=record.identity in known)] = item, record
            new, is_whole = history.new()
            if is_whole or not last_read:
                break
        found = [listed[sha] for sha in new]
        records: list[Record] = []
        for item, record in reversed(found):
            fields = Fields(item.value)
            made = fields.time(self._poll.problems, "commit.committer.date", "commit.author.date")
            # Whenever it was made, it reached the branch after the last poll.
            record.event_time = max(made or 0, last_read or 0) or None
            if self._config.files and self._config.token and len(found) - len(records) <= size:
                files = await self._files(fields.text("sha"))
                record.item = with_fields(record.item, {"files": files})
            records.append(record)
        return records

    async def _files(self, sha: str) -> list[dict[str, str]]:
        try:
            commit = await self._get(f"/commits/{quote(sha, safe='')}")
        except RemoteError as error:
            # The commit matters more than its files.
            self._poll.problems.note("left_out", f"the files of {sha[:7]}: {error}")
            return []
        files = Fields(commit.value if commit else None).at("files").value
        return [
            {name: file.text(name)[:_LONGEST_PATCH] for name in ("filename", "status", "patch")}
            for file in map(Fields, files[:_MOST_FILES] if isinstance(files, list) else ())
        ]

    async def _pull_requests(self) -> list[Record]:
        problems, seen_until = self._poll.problems, self._cursor.get("pulls_updated")
        size = _LARGEST_PAGE if seen_until else min(self._config.limit, _LARGEST_PAGE)
        records, times = [], [seen_until or 1]
        async for items in self._list("pulls", size, state="all", sort="updated", direction="desc"):
            for item in items:
                pull = Fields(item.value)
                times.append(pull.time(problems, "updated_at") or 0)
                if times[-1] >= (seen_until or 0):
                    ended = "merged" if pull.text("merged_at") else "closed"
                    actions = (
                        [ended, "opened"] if pull.text("closed_at", "merged_at") else ["opened"]
                    )
                    records += [pull_record(item, pull, self._repo, a, problems) for a in actions]
            if not seen_until or times[-1] < seen_until:
                break
        self._cursor["pulls_updated"] = max(times)
        return records[::-1]

    async def _list(self, name: str, size: int, **query: str) -> AsyncGenerator[list[Document]]:
        """Pages, newest first. None if the first is as it was."""
        for page in count(1):
            path = f"/{name}?{urlencode(query | {'per_page': str(size), 'page': str(page)})}"
            listed = await self._get(path, etag=f"{name}_etag" if page == 1 else None)
            if listed is None:
                return
            if not isinstance(listed.value, list):
                raise RemoteError(f"the reply is not a list of {name}; check api_url")
            yield listed.items()
            if len(listed.value) < size:
                return
            if page * size >= _MOST_READ:
                self._poll.problems.note("left_out", f"{name} beyond the newest {_MOST_READ:,}")
                return

    async def _get(self, path: str, etag: str | None = None) -> Document | None:
        """None if there is nothing new. `etag` is its place in the cursor."""
        config = self._config
        headers = {"Accept": "application/vnd.github+json"}
        if config.token:
            headers["Authorization"] = f"Bearer {config.token.get_secret_value().strip()}"
        if etag and self._cursor.get(etag):
            headers["If-None-Match"] = self._cursor[etag]
        url = f"{config.api_url.rstrip('/')}/repos/{self._repo}{path}"
        reply = await self._poll.http.request("GET", url, headers=headers)
        if reply.status in (_NOT_MODIFIED, _EMPTY_REPOSITORY):
            return None
        if error := reply.error(config.secrets()):
            if reply.status == 404:
                advice = "check `repo` and `branch`; a private repository needs a `token`"
                raise RemoteError(f"{self._repo} was not found; {advice}", status=reply.status)
            raise error
        try:
            document = parse_document(decode_text(reply.body))
        except Invalid:
            raise RemoteError(f"the reply is not JSON: {reply.excerpt(config.secrets())}") from None
        if etag:
            self._cursor[etag] = reply.headers.get("etag")
        return document
