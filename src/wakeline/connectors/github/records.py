"""Commits and pull requests, which look the same whether they were polled or posted."""

from collections.abc import Mapping

from wakeline.connectors import conventions as names
from wakeline.connectors.base import Record
from wakeline.connectors.bodies import Fields, with_fields
from wakeline.connectors.senders import labelled_record
from wakeline.model.documents import Document
from wakeline.model.events import identity_of
from wakeline.model.problems import Problems

LABELS = (
    *(names.SERVICE, names.ENV, names.VERSION, names.STATUS),
    *("repo", "branch", "author", "sha", "action", "state", "workflow"),
)
_ACTION_TIMES = {"opened": "created_at", "merged": "merged_at", "closed": "closed_at"}


def repo_record(
    item: Document, event_type: str, text: str, repo: str, labels: Mapping[str, str], **fields: str
) -> Record:
    """The payload has the labels and `fields`, and under `github` what GitHub sent.

    They cannot share a level, as GitHub's `author` is an object and a label's is a login.
    """
    labels = {names.SERVICE: repo.rpartition("/")[2], "repo": repo, **labels}
    payload = with_fields(Document.of({}), {**labels, **fields, "github": item})
    return labelled_record(payload, event_type, text, labels)


def commit_record(item: Document, repo: str, branch: str) -> Record:
    """From the API's list of commits, or from a push's."""
    commit = Fields(item.value)
    sha, name = commit.text("sha", "id"), commit.text("commit.author.name", "author.name")
    author = commit.text("author.login", "author.username") or name
    text = f"{sha[:7]} {author}: {subject_of(commit.text('commit.message', 'message'))}"
    labels = {names.VERSION: sha, "branch": branch, "author": author, "sha": sha}
    record = repo_record(item, "commit", text, repo, labels, author_name=name)
    if sha:
        record.identity = identity_of(f"commit {repo.lower()} {branch} {sha}")
    return record


def pull_record(item: Document, pull: Fields, repo: str, action: str, problems: Problems) -> Record:
    number, title, author = pull.text("number"), pull.text("title"), pull.text("user.login")
    labels = {
        "action": action,
        "number": number,
        "base": pull.text("base.ref"),
        "title": title,
        "url": pull.text("html_url"),
        "branch": pull.text("head.ref"),
        "sha": pull.text("head.sha"),
        "author": author,
    }
    text = f"#{number} {action}: {title}" + (f" ({author})" if author else "")
    record = repo_record(item, "pull_request", text, repo, labels)
    record.event_time = pull.time(problems, _ACTION_TIMES.get(action, "updated_at"))
    if number and action in _ACTION_TIMES:
        record.identity = identity_of(f"pull {repo.lower()} {number} {action} {record.event_time}")
    return record


def subject_of(message: str) -> str:
    return message.partition("\n")[0].strip()
