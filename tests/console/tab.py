"""A browser without scripts: it follows redirects, and sends a form as the page has it."""

from html.parser import HTMLParser

import httpx2

_VOID = {"input", "img", "link", "meta"}


class Node:
    def __init__(self, tag, attributes, parent):
        self.tag, self.attributes, self.parent, self.children = tag, dict(attributes), parent, []

    def __getitem__(self, name):
        return self.attributes[name]

    def __contains__(self, name):
        return name in self.attributes

    @property
    def raw(self):
        return "".join(one if isinstance(one, str) else one.raw for one in self.children)

    @property
    def text(self):
        return " ".join(self.raw.split())

    def all(self, tag=None, **wanted):
        for child in self.children:
            if isinstance(child, Node):
                if tag in (None, child.tag) and wanted.items() <= child.attributes.items():
                    yield child
                yield from child.all(tag, **wanted)


class _Parser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.root = self.open = Node("root", [], None)
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.open.children.append(node := Node(tag, attributes, self.open))
        self.open = self.open if tag in _VOID else node

    def handle_endtag(self, tag):
        assert self.open.tag == tag, f"</{tag}> closes <{self.open.tag}>"
        self.open = self.open.parent

    def handle_data(self, data):
        self.open.children.append(data)


class Tab:
    def __init__(self, server):
        self.http = httpx2.AsyncClient(
            base_url=server.url,
            follow_redirects=True,
            trust_env=False,
            verify=False,
            timeout=60,
            headers={"accept": "text/html"},
        )

    async def open(self, path, status=200):
        return self._show(await self.http.get(path), status)

    async def follow(self, text, status=200):
        return await self.open(self.link(text), status)

    async def sign_in(self, key, status=200):
        await self.open("/login")
        return await self.press("Sign in", {"key": key}, status)

    async def press(self, text, typed=None, status=200):
        """`typed` replaces what the form has under those names; None unticks."""
        return await self._send(self._named("button", text), typed, status)

    async def enter(self, name, typed=None, status=200):
        """The key, in the box of that name. A browser then presses the form's first button."""
        [form] = (one for one in self.page.all("form") if list(one.all(name=name)))
        return await self._send(next(form.all("button")), typed, status)

    async def reload(self, status=200):
        """As a browser does, which sends a form again unless a redirect followed it."""
        return self._show(await self._again(self.reply.request), status)

    async def send_again(self, status=200):
        """The last form, as after Back or a double click."""
        return self._show(
            await self._again((self.reply.history or [self.reply])[0].request), status
        )

    async def _again(self, request):
        form = {"content-type": "application/x-www-form-urlencoded"}
        body = request.content if request.method == "POST" else None
        return await self.http.request(request.method, request.url, content=body, headers=form)

    async def _send(self, button, typed, status):
        form = button
        while form.tag != "form":
            form = form.parent
        fields = _fields(form)
        known = {control["name"] for control in form.all() if "name" in control}
        assert set(typed or {}) <= known, f"the form has only {sorted(known)}"
        fields |= {button["name"]: button["value"]} if "name" in button else {}
        data = {k: v for k, v in (fields | (typed or {})).items() if v is not None}
        action = button.attributes.get("formaction") or form.attributes.get("action") or self.url
        if form.attributes.get("method") != "post":
            return self._show(await self.http.get(self.url.path, params=data), status)
        return self._show(await self.http.post(action, data=data), status)

    def link(self, text):
        return self._named("a", text)["href"]

    def has(self, tag, text):
        return any(node.text == text for node in self.page.all(tag))

    def value(self, name):
        values = _fields(self.page).get(name, [None])
        return values[0] if len(values) == 1 else values

    def error(self, name):
        [notes] = self.page.all(id=f"{name}:notes")
        return " ".join(node.text for node in notes.all(**{"class": "error"}))

    def _named(self, tag, text):
        for node in self.page.all(tag):
            if text in (node.text, node.attributes.get("aria-label")):
                return node
        raise AssertionError(f"no <{tag}> {text!r} in: {self.text}")

    def _show(self, reply, status):
        self.reply, self.url, self.html = reply, reply.url, reply.text
        self.page = _Parser(reply.text).root
        self.text = next(self.page.all("main"), self.page).text
        assert reply.status_code == status, f"{reply.url}: {reply.status_code} {self.text}"
        return self.text


def _fields(form):
    fields = {}
    for control in form.all():
        if "name" not in control:
            continue
        if control.tag == "textarea":
            value = control.raw.removeprefix("\n").replace("\n", "\r\n")
        elif control.tag == "select":
            options = list(control.all("option"))
            option = next((one for one in options if "selected" in one), options[0])
            value = option.attributes.get("value", option.text)
        elif control.tag == "input" and control.attributes.get("type") in ("checkbox", "radio"):
            value = control.attributes.get("value", "on") if "checked" in control else None
        else:
            value = control.attributes.get("value", "") if control.tag == "input" else None
        if value is not None:
            fields.setdefault(control["name"], []).append(value)
    return fields
