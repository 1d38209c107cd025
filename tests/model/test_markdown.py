from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from wakeline.model import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~$#&;!-+=.:/ a1", "    ", "&lt;", "<b>", "12", "---", "```", "é"]
WRITTEN = st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join).filter(str.strip)


def parsed(document):
    """The kinds of its blocks, and the text of each. Anything but text shows as its kind."""
    tokens = PARSER.parse(document)
    texts = [
        "".join(one.content if one.type == "text" else f"<{one.type}>" for one in token.children)
        for token in tokens
        if token.type == "inline"
    ]
    return [token.type for token in tokens], texts


def in_every_place(value):
    text = markdown.text(value)
    blocks = (text, markdown.bullets([text]), markdown.quote(value), markdown.table([text], []))
    return parsed(markdown.document(text, *blocks))


@given(WRITTEN)
@example("![x](http://127.0.0.1/a.png) <img src=x> __init__ a_b_c")
@example("12. twelve #")
def test_text_stays_text_wherever_it_is_put(value):
    assert in_every_place(value) == (in_every_place("a")[0], [value.strip()] * 5)


def test_a_quote_keeps_its_lines_and_loses_its_secrets():
    kinds, texts = parsed(markdown.quote("one\r\n===\r# two\n\n    - password=hunter22\x1b[2J"))
    assert texts == ["one<hardbreak>===<hardbreak># two", "- password=[redacted]"]
    assert {kind.partition("_")[0] for kind in kinds} == {"blockquote", "paragraph", "inline"}
