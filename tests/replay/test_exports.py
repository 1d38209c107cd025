"""Each file in `exports/` is a reported wake with its confirmed cause."""

from pathlib import Path

import pytest

from wakeline.replay.rerun import replay

EXPORTS = sorted(Path(__file__).with_name("exports").iterdir())


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.name)
def test_the_first_suspect_is_the_confirmed_cause(path):
    result = replay(path)
    assert result.outcome == "right", result.briefing.text
