import subprocess

import pytest

from tests.support.process import WAKELINE
from wakeline.cli.serving import catalog_for_start
from wakeline.cli.up import offline_settings, port_or_off
from wakeline.model.errors import CannotStart, Invalid
from wakeline.model.settings import Settings

CATALOG = "sources: [{name: hook, connector: webhook}]"


async def test_up_applies_the_data_directorys_catalog_and_commands_find_its_token(process, run):
    process.data_dir.mkdir()
    (process.data_dir / "catalog.yaml").write_text(CATALOG)
    await process.start("--auth")
    said = await run("export", "--url", process.url, "--data-dir", process.data_dir)
    assert "name: hook" in said.out


@pytest.mark.parametrize("named", [False, True])
async def test_the_standing_catalog_is_applied_again_only_with_sync(
    server, monkeypatch, tmp_path, named
):
    data_dir = server.settings["data_dir"]
    await server.stop()
    assert catalog_for_start(Settings(data_dir)) is None
    file = tmp_path / "mine.yaml" if named else data_dir / "catalog.yaml"
    file.write_text(CATALOG)
    if named:
        monkeypatch.setenv("TARES_CATALOG", str(file))
    assert catalog_for_start(Settings(data_dir)) == file

    await server.start()
    await server.webhook()
    await server.stop()
    assert catalog_for_start(Settings(data_dir)) is None
    monkeypatch.setenv("WAKELINE_CATALOG_SYNC", "yes")
    assert catalog_for_start(Settings(data_dir)) == file


def test_a_faulty_catalog_stops_the_start_and_is_named(tmp_path):
    (tmp_path / "catalog.yaml").write_text(CATALOG.replace("webhook", "webhok"))
    command = [*WAKELINE, "up", "--data-dir", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {tmp_path}/catalog.yaml: line 1: sources[0].connector")


def test_the_grpc_port_can_be_turned_off_in_each_of_tares_words():
    assert [*map(port_or_off, ["off", "None", "0", "", " 4317"])] == [None] * 4 + [4317]
    with pytest.raises(CannotStart, match="1 to 65535, or off"):
        port_or_off("65536")


def test_a_size_is_read_as_tares_reads_it_and_never_in_part(monkeypatch, tmp_path):
    for text, size in {"2G": 2 * 10**9, "10Gi": 10 * 2**30, "1.5 MiB": 3 * 2**19, "99": 99}.items():
        monkeypatch.setenv("TARES_MAX_DB_SIZE", text)
        assert offline_settings(tmp_path).max_data_bytes == size
    for text in ("80%", "1,5GB"):
        monkeypatch.setenv("TARES_MAX_DB_SIZE", text)
        with pytest.raises(Invalid, match="TARES_MAX_DB_SIZE: write bytes"):
            offline_settings(tmp_path)
