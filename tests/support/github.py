"""A stand-in for GitHub's API."""

from tests.support.mock_http import Reply


class Repository:
    """The API's answers for post/mailer."""

    def __init__(self):
        self.commits, self.pulls = [], []

    def commit(self, *numbers, place=0):
        for number in numbers:
            about = {"message": f"Change {number}", "committer": {"date": "2026-02-01T00:00:00Z"}}
            commit = {"sha": f"{number:07}".ljust(40, "a"), "author": {"login": "dev"}}
            self.commits.insert(place, commit | {"commit": about})

    def __call__(self, request):
        path = request.path.partition("?")[0].removeprefix("/repos/post/mailer")
        if path.startswith("/commits/"):
            return {"files": [{"filename": "send.py", "status": "modified", "patch": "+batch"}]}
        body = {"default_branch": "main"}
        if path:
            page, size = int(request.query["page"]), int(request.query["per_page"])
            body = getattr(self, path[1:])[(page - 1) * size : page * size]
        etag = f'"{hash(str(body))}"'
        is_unchanged = request.headers["If-None-Match"] == etag
        return Reply(304) if is_unchanged else Reply(200, body, {"ETag": etag})
