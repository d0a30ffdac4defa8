"""Every Ray here runs in other processes, with a private home, on loopback only."""

import ipaddress
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import fractal_engine as fe
import toys
from ray_nodes import Nodes
from toys import bits, chunks_run, start_fractal, wait_until, write_scenario

SCENARIO = """
@attrs.frozen
class Damped(Growth):
    def step(self, state, action):
        return Growth.step(self, state, action) * np.cos(state / 50)

def scenario(folder: str = ""):
    mine = problem(system=Damped())
    return fe.Scenario(seed=5, studies={
        "compiled": fe.Study(mine, Zoom(samples=20_000)),
        "plain": fe.Study(mine.replace(compiled=False), Zoom(samples=20)),
        "long": fe.Study(mine, Count(3200, folder, trap=1600, seconds_per_row=5e-4)),
    })
"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return bits(fe.run(write_scenario(folder, SCENARIO), folder / "out.h5"))


@pytest.fixture(scope="module")
def nodes():
    cluster = Nodes()
    yield cluster
    cluster.close()


@pytest.fixture
def node(nodes):
    raylet = nodes.add()
    yield raylet
    nodes.kill(raylet)


def held(folder):
    """For each worker that is blocked in a chunk, its process id and its node's."""
    return {tuple(map(int, file.name.split("-")[1:])) for file in folder.glob("held-*")}


def run_script(nodes, script, **variables):
    done = subprocess.run(
        [sys.executable, script],
        env=nodes.environment | variables,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_capacity_a_wrong_token_and_a_callers_own_ray(nodes, tmp_path):
    script = write_scenario(
        tmp_path,
        """
        import ray, warnings
        from fractal_engine.scheduling import cluster
        cluster.NOTICE_SECONDS, cluster.NO_NODE_SECONDS, cluster.POLL_SECONDS = 0.1, 1.5, 0.1
        warnings.showwarning = lambda message, *_: print(message)
        ray.init("auto")
        try:
            fe.objective(problem(), [[3.0]])
        except fe.RunError as error:
            print(error)
        print("still joined:", ray.is_initialized())
        print("here:", fe.estimate(problem(), Count(), ray=False)["total"])
        """,
    )
    output = run_script(nodes, script, RAY_ADDRESS=nodes.address)
    assert f"the Ray cluster at {nodes.address} has no node with a CPU: waiting" in output
    assert f"the Ray cluster at {nodes.address} has had no node with a CPU for 1.5 s" in output
    assert "still joined: True\nhere: 285" in output

    file = write_scenario(tmp_path, SCENARIO)
    wrong = nodes.environment | {"RAY_AUTH_TOKEN": "0" * 64}
    process = start_fractal("run", file, "--ray", nodes.address, env=wrong, cwd=tmp_path)
    errors = process.communicate(timeout=180)[1]
    assert process.returncode == 2
    assert re.search("cannot join the Ray cluster.*token", errors, re.IGNORECASE)


def test_two_nodes_give_the_local_bits_though_a_worker_and_a_node_die(nodes, reference, tmp_path):
    first = nodes.add()
    (tmp_path / "hold").touch()
    file = write_scenario(tmp_path / "science", SCENARIO)
    options = "--ray", nodes.address, "--set", f"folder={tmp_path}"
    process = start_fractal("run", file, *options, env=nodes.environment, cwd=tmp_path)
    try:
        ((worker, _),) = wait_until(lambda: held(tmp_path), process)
        # From here on, no worker can have the scenario's code from its files.
        shutil.rmtree(file.parent)
        second = nodes.add()
        wait_until(lambda: second in dict(held(tmp_path)).values(), process)
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: len(held(tmp_path)) > 2, process)
        nodes.kill(first)
        (tmp_path / "hold").unlink()
        errors = process.communicate(timeout=180)[1]
    finally:
        process.kill()
    nodes.kill(second)
    assert process.returncode == 0, errors
    assert bits(fe.open(tmp_path / "study.h5")) == reference
    loops = {(chunk[2], chunk[4]) for chunk in chunks_run(tmp_path)}
    assert len(loops) == len(dict(loops)) > 1, "each worker must build its loop once"


@pytest.mark.usefixtures("node")
def test_a_plugin_that_is_missing_or_different_on_a_worker_is_named(nodes, tmp_path):
    source = """
        class Drift(fe.System):
            def step(self, state, action):
                return state + {}
        """
    toys.install(tmp_path / "driver", "absent", source.format(1))
    toys.install(tmp_path / "driver", "newer", source.format(1), version="2.0")
    toys.install(nodes.packages, "newer", source.format(2), version="1.0")
    script = write_scenario(
        tmp_path,
        f"""
        import sys
        sys.path.insert(1, {str(tmp_path / "driver")!r})
        import absent, newer
        class Locked(Growth):
            lock = threading.Lock()
        systems = dict(absent=absent.Drift(), newer=newer.Drift(), locked=Locked(), fine=Growth())
        studies = {{name: fe.Study(problem(system=s), Count()) for name, s in systems.items()}}
        import ray
        ray.init({nodes.address!r})
        fe.run(fe.Scenario(studies), {str(tmp_path / "out.h5")!r})
        @ray.remote
        def holds_the_only_cpu():
            import fractal_control as control
            mine = fe.Problem(control.Logistic(), control.Linear(1, 1), control.Quadratic(), [2.0])
            return fe.objective(mine, [[2.0]]).shape
        assert ray.get(holds_the_only_cpu.remote()) == (1,)
        """,
    )
    run_script(nodes, script)
    store = fe.open(tmp_path / "out.h5")
    host = socket.gethostname()
    assert store["fine"]["total"] == 285
    assert f"{host} lacks the package absent" in store.failed["absent"]
    assert re.search(f"{host} has newer 1.0: .* newer 2.0", store.failed["newer"])
    assert "Locked cannot be sent to another process" in store.failed["locked"]


def test_an_address_where_nothing_listens_is_refused_at_once(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(fe.InputError, match=f"no Ray cluster answers at {address}"):
            fe.run(toys.scenario_of(a=toys.Count()), tmp_path / "out.h5", ray=address)
    with pytest.raises(fe.InputError, match="local, auto or HOST:PORT"):
        fe.objective(problem=toys.problem(), thetas=[[3.0]], ray="lokal")
    assert not list(tmp_path.iterdir())


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def descendants(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").glob("*/children")
        for child in task.read_text().split()
    ]
    return [pid, *(each for child in children for each in descendants(child))]


def socket_addresses(pids):
    """Both ends of each TCP and UDP socket that the processes hold."""
    links = {
        str(fd.readlink())
        for pid in pids
        for fd in Path(f"/proc/{pid}/fd").glob("*")
        if fd.exists()
    }
    for table in Path("/proc/net").glob("[tu][cd]p*"):
        for line in table.read_text().splitlines()[1:]:
            _, local, remote, *_, inode = line.split()[:10]
            if f"socket:[{inode}]" in links:
                for end in [local] if remote.endswith(":0000") else [local, remote]:
                    words = re.findall(".{8}", end.partition(":")[0])
                    yield b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_private_ray_keeps_to_loopback_and_leaves_nothing(reference, tmp_path):
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    (tmp_path / "hold").touch()
    # /proc shows the sockets of one moment. strace shows every attempt, even one that failed.
    strace = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=bind,connect", "-o", trace]
    tracing = shutil.which("strace") and not subprocess.run([*strace, "true"]).returncode
    clean = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    process = start_fractal(
        *("run", write_scenario(tmp_path, SCENARIO), "--ray", "local", "--workers", "1"),
        *("--set", f"folder={tmp_path}"),
        before=strace if tracing else [],
        env=clean | {"HOME": str(home)},
        cwd=tmp_path,
    )
    try:
        ((worker, _),) = wait_until(lambda: held(tmp_path), process)
        family = descendants(process.pid)
        addresses = list(socket_addresses(family))
    finally:
        (tmp_path / "hold").unlink()
        errors = process.communicate(timeout=180)[1]
    assert process.returncode == 0, errors
    assert bits(fe.open(tmp_path / "study.h5")) == reference
    assert worker in family
    assert len(addresses) > 10
    assert all(map(is_loopback, addresses))
    if tracing:
        attempts = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text()))
        assert attempts
        assert [address for address in attempts if not is_loopback(address)] == []
    assert {file.read_text() for file in tmp_path.glob("held-*")} == {str(home)}
    assert not list(home.iterdir())
    wait_until(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in family), seconds=30)
