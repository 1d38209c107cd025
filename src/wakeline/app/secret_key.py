"""A new secret key for the data directory of a server that has stopped."""

from contextlib import closing

from wakeline.catalog.secret_key import rotate_key_file
from wakeline.model.clock import Clock
from wakeline.model.errors import Invalid
from wakeline.model.settings import SECRET_KEY_FILE, Settings
from wakeline.store.control.store import ControlStore
from wakeline.store.data_dir import DataDir


def rotate_secret_key(settings: Settings) -> None:
    if settings.secret_key or not (settings.data_dir / SECRET_KEY_FILE).exists():
        raise Invalid(
            f"the key is not in {settings.data_dir / SECRET_KEY_FILE}; give the server's "
            "--data-dir, or start it with a new WAKELINE_SECRET_KEY and the present one as "
            "WAKELINE_OLD_SECRET_KEY"
        )
    data_dir = DataDir(settings.data_dir)
    with data_dir.locked(), closing(ControlStore(data_dir.control)) as control:
        rotate_key_file(control.catalog, data_dir, settings, Clock().now())
