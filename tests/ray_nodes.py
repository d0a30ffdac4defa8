"""A Ray cluster of real nodes, which runs in a process of its own and keeps to loopback."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

from fractal_engine.scheduling.private_ray import isolated_environment, short_temporary_folder

SMALL = {"object_store_memory": 80 * 2**20}
# A dead node is noticed in 2 s rather than 17.
QUICK = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 400,
    "health_check_failure_threshold": 5,
}


class Nodes:
    """A head without CPUs, and nodes of one CPU each. Only they can import `packages`."""

    def __init__(self):
        self.home = short_temporary_folder()
        self.environment = (
            os.environ | isolated_environment(self.home) | {"RAY_TMPDIR": str(self.home)}
        )
        self.packages = self.home / "packages"
        self.packages.mkdir()
        paths = str(self.packages), os.environ.get("PYTHONPATH")
        self.process = subprocess.Popen(
            [sys.executable, __file__],
            env=self.environment | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = json.loads(self.process.stdout.readline())

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def add(self):
        """Returns the process id of the node's raylet, which is its workers' parent."""
        return self.ask("add")

    def kill(self, raylet):
        self.ask(raylet)

    def close(self):
        self.process.communicate()
        shutil.rmtree(self.home, ignore_errors=True)


def serve():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray.cluster_utils import Cluster

    head = {"num_cpus": 0, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=head | SMALL | {"_system_config": QUICK})
    nodes = {}
    with contextlib.ExitStack() as stack:
        stack.callback(cluster.shutdown)
        print(json.dumps(cluster.address), file=answers, flush=True)
        for request in sys.stdin:
            if request.strip() == "add":
                node = cluster.add_node(num_cpus=1, **SMALL)
                raylet = node.all_processes["raylet"][0].process.pid
                nodes[raylet] = node
            else:
                raylet = int(request)
                cluster.remove_node(nodes.pop(raylet), allow_graceful=False)
            print(json.dumps(raylet), file=answers, flush=True)


if __name__ == "__main__":
    serve()
