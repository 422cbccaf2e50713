"""A real Slurm on loopback, with no accounting. All its nodes are this machine."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

# A node's cores and megabytes; and a partition's nodes, with its other settings.
NODES = {"s1": (1, 3000), "s2": (1, 3000), "b1": (2, 6000), "r1": (1, "3000 MemSpecLimit=1000")}
PARTITIONS = {
    "small": "Nodes=s1 MaxTime=10 Default=YES",
    "big": "Nodes=b1 MaxTime=60",
    "twins": "Nodes=s1,s2 MaxTime=10",
    "mixed": "Nodes=s1,b1 MaxTime=10",
    "reserved": "Nodes=r1 MaxTime=10 Hidden=YES",
    "by-core": "Nodes=b1 MaxTime=10 MaxMemPerCPU=1000 Hidden=YES",
    "urgent": "Nodes=s1,s2 MaxTime=10 PriorityTier=2",
}
_PROGRAMS = "munged", "mungekey", "slurmctld", "slurmd", "sbatch", "srun"
_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])


class CannotStart(Exception):
    pass


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _configuration(home, counts_memory):
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    control, *ports = _free_ports(1 + len(NODES))
    settings = {
        "ClusterName": "loopback",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": control,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={home}/auth,cred_expire=5",  # a job that is queued again waits that long
        "StateSaveLocation": home,
        "SlurmdSpoolDir": f"{home}/%n",
        "SlurmctldPidFile": f"{home}/controller.pid",
        "SlurmdPidFile": f"{home}/%n.pid",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "TaskPlugin": "task/affinity",
        "ProctrackType": "proctrack/linuxproc",
        "JobAcctGatherType": "jobacct_gather/linux",
        "JobAcctGatherFrequency": "task=1",
        "JobAcctGatherParams": "OverMemoryKill",
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "CANCEL",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "ReturnToService": 2,
        "KillWait": 5,
    }
    if not counts_memory:
        settings["SelectTypeParameters"] = "CR_Core"
        del settings["JobAcctGatherParams"]
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines += [
        f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs={cores}"
        f" Features={name[0]}kind" + f" RealMemory={memory}" * counts_memory
        for (name, (cores, memory)), port in zip(NODES.items(), ports, strict=True)
    ]
    return "\n".join([*lines, *(f"PartitionName={name} {more}" for name, more in PARTITIONS.items()), ""])


class Cluster:
    def __init__(self, home):
        self.home, self.configuration = home, home / "slurm.conf"
        self._environment = os.environ | {"SLURM_CONF": str(self.configuration), "PATH": _PATH}
        self._daemons = []

    def run(self, *words, check=True):
        done = subprocess.run(words, env=self._environment, capture_output=True, text=True, timeout=60)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def jobs(self, form="%i"):
        """Those that have not ended."""
        return self.run("squeue", "-ahr", "-o", form).splitlines()

    def _spawn(self, *words):
        with (self.home / "daemons.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._daemons.append(
                psutil.Popen(words, env=self._environment, start_new_session=True, **streams)
            )

    def _await(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            if time.monotonic() > deadline or any(each.poll() is not None for each in self._daemons):
                raise CannotStart((self.home / "daemons.log").read_text()[-300:])
            time.sleep(0.1)

    def start(self, counts_memory):
        home = self.home
        self.configuration.write_text(_configuration(home, counts_memory))
        self.run("mungekey", "--create", f"--keyfile={home}/key")
        files = [f"--{kind}-file={home}/{kind}" for kind in ("key", "pid", "seed")]
        self._spawn("munged", "--foreground", "--force", f"--socket={home}/auth", *files)
        self._await((home / "auth").exists)
        self._spawn("slurmctld", "-D")
        for name in NODES:
            (home / name).mkdir()
            self._spawn("slurmd", "-D", "-N", name)
        self._await(lambda: set(self.run("sinfo", "-aho", "%t", check=False).split()) == {"idle"})

    def clear(self):
        """Back to an empty queue and idle nodes."""
        self.run("scancel", "--quiet", "--me")
        for name in self.run("sinfo", "-hN", "--states=down,drain", "-o", "%N").split():
            self.run("scontrol", "update", f"NodeName={name}", "State=RESUME", check=False)
        self._await(lambda: not self.jobs() and set(self.run("sinfo", "-aho", "%t").split()) == {"idle"})

    def stop(self):
        for daemon in reversed(self._daemons):
            with suppress(psutil.Error):
                for process in (*daemon.children(recursive=True), daemon):
                    process.kill()
            daemon.wait()


@contextmanager
def running(counts_memory=True):
    if missing := [name for name in _PROGRAMS if not shutil.which(name, path=_PATH)]:
        raise CannotStart(f"{missing[0]} is not installed")
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start(counts_memory)
            yield cluster
            cluster.clear()
        finally:
            cluster.stop()
