"""A Ray for one run, which listens on loopback only, contacts nothing else and leaves nothing.

Its head belongs to a keeper process: this module, run as a script. The keeper ends the head when
its standard input closes, so the head goes with the driver, however that dies.
"""

import contextlib
import logging
import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..errors import RunError
from .local import local_workers

LOOPBACK = {
    # Despite its name, this is what keeps Ray on 127.0.0.1 on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head may still report that reporting is off, so it is given an address that is none.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere:",
}
REAL_HOME = "FRACTAL_REAL_HOME"
MIN_OBJECT_STORE_BYTES = 500 * 10**6
# Ray's sockets lie some 80 bytes below the temporary folder, and a socket's path may have 103.
MAX_TEMPORARY_PATH = 20


def isolated_environment(home: Path) -> dict[str, str]:
    """The variables under which a head stays on loopback, with `home` prepared as its home."""
    # Without this file in its home, a head asks cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return LOOPBACK | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def return_home() -> None:
    """In a private Ray's worker, gives the user's code the user's home.

    A runtime environment could do it, but Ray would not use the workers that it has ready.
    """
    if home := os.environ.pop(REAL_HOME, None):
        os.environ.update(HOME=home, USERPROFILE=home)


def short_temporary_folder() -> Path:
    """A new folder that only this user can enter, with a path short enough for Ray's sockets."""
    too_long = os.name == "posix" and len(tempfile.gettempdir()) > MAX_TEMPORARY_PATH
    return Path(tempfile.mkdtemp(prefix="fe-", dir="/tmp" if too_long else None))


@contextlib.contextmanager
def private_ray(workers: int | None) -> Iterator[str]:
    """Starts a head, and gives its address."""
    home = short_temporary_folder()
    isolated = isolated_environment(home)
    shared = {name: value for name, value in isolated.items() if name.startswith("RAY_")}
    with (home / "log").open("w+") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(home), str(local_workers(workers))],
            # Ray's workers would give way to every other process, which local threads do not.
            env=os.environ | isolated | {"RAY_worker_niceness": "0", REAL_HOME: str(Path.home())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
        assert keeper.stdin
        assert keeper.stdout
        with keeper.stdin, keeper.stdout, _driver_settings(shared):
            address = keeper.stdout.readline().strip()
            if not address:
                log.seek(0)
                cause = "".join(log.read().strip().splitlines()[-1:])
                raise RunError(f"a private Ray did not start: {cause}")
            yield address
        keeper.wait()


@contextlib.contextmanager
def _driver_settings(variables: Mapping[str, str]) -> Iterator[None]:
    """The driver listens too. Ray reads these settings once, so it is made to read them again."""
    before = {name: os.environ.get(name) for name in variables}
    try:
        _apply(variables)
        yield
    finally:
        _apply(before)


def _apply(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "ray._raylet" in sys.modules or variables.items() >= LOOPBACK.items():
        from ray._private import ray_constants
        from ray._private.authentication_test_utils import reset_auth_token_state

        default = "0" if ray_constants.IS_WINDOWS_OR_OSX else "1"
        setting = os.environ.get(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, default)
        ray_constants.ENABLE_RAY_CLUSTER = setting.lower() in ("1", "true")
        reset_auth_token_state()


def _keep(home: str, cpus: int) -> None:
    # Only the address may reach the driver's pipe, and no child may hold that open.
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import ray

    try:
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=max(MIN_OBJECT_STORE_BYTES, cpus * 64 * 10**6),
            logging_level=logging.ERROR,
            log_to_driver=False,
            # Ray opens its folder to all users, so that lies inside one which stays closed.
            _temp_dir=str(Path(home, "ray")),
        )
        print(ray.get_runtime_context().gcs_address, file=pipe, flush=True)
        sys.stdin.read()
    finally:
        ray.shutdown(wait_for_processes=True)
        shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    _keep(sys.argv[1], int(sys.argv[2]))
