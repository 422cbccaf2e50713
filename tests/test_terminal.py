"""The app on real terminals that go away: a pty, and an OpenSSH session on loopback."""

import getpass
import os
import pty
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from fptc_tui.study.run_state import RunState
from tests.helpers import FPTC, TINY, our_processes, stored_timings, wait_for

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Terminal:
    def __init__(self, command, **environment):
        self.master, inner = pty.openpty()
        environment = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "", **environment}
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        self.process, self.seen = subprocess.Popen(command, env=environment, **streams), b""
        os.close(inner)

    def see(self, text):
        def has_come():
            while select.select([self.master], [], [], 0)[0] and text.encode() not in self.seen:
                self.seen += os.read(self.master, 2**16)
            return text.encode() in self.seen

        wait_for(has_come)

    def type(self, keys):
        self.seen = b""
        os.write(self.master, keys.encode())


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, None], ids=["HUP", "TERM", "no signal"])
def test_the_app_leaves_at_once(number):
    terminal = Terminal(FPTC)
    terminal.see("Quick start")
    terminal.process.send_signal(number) if number else os.close(terminal.master)
    assert terminal.process.wait(10) == 128 + (number or signal.SIGHUP)


def colours(terminal):
    """Only whole codes, since a read may end in the middle of one."""
    return set(map(int, re.findall(rb"[34]8;5;(\d+)[;m]", terminal.seen)))


def test_256_colours_and_none():
    coloured, bare = Terminal(FPTC), Terminal(FPTC, NO_COLOR="1")
    for terminal in (coloured, bare):
        terminal.see("Quit")
    assert b"38;2;" not in coloured.seen + bare.seen
    greys = {16, 59, 102, 145, 188, *range(231, 256)}
    assert colours(bare) <= greys and not colours(coloured) <= greys


@pytest.fixture
def ssh(tmp_path):
    """The start of a command line that logs in to a server of our own."""
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("OpenSSH's server and client are not installed")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        f"PidFile {tmp_path}/sshd.pid\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\n"
    )
    Path("known_hosts").write_text(f"[127.0.0.1]:{port} {Path('host.pub').read_text()}")
    server = subprocess.Popen([SSHD, "-D", "-f", tmp_path / "sshd_config", "-E", tmp_path / "sshd.log"])
    wait_for(Path("sshd.pid").exists, 20)
    options = f"-tt -F none -p {port} -i user -o IdentitiesOnly=yes -o BatchMode=yes"
    options += " -o UserKnownHostsFile=known_hosts"
    yield ["ssh", *options.split(), f"{getpass.getuser()}@127.0.0.1"]
    server.kill()
    server.wait()


@pytest.mark.slow
def test_a_run_outlives_its_ssh_connection(ssh, store, tmp_path):
    # The same thread limits, or the far side would be another host.
    limits = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("_NUM_THREADS")]
    app = (
        f"cd {shlex.quote(str(tmp_path))}; {shlex.join(['env', *limits, *FPTC, '--store', str(store.path)])}"
    )
    first = Terminal([*ssh, app])
    first.see("Quick start")
    first.type("c")
    first.see("96 fits")
    first.type(f"\t\t30\t{TINY[1]}\t{TINY[3]}\t5")
    first.see("540 fits")
    first.type("\r")
    wait_for(lambda: stored_timings(store))
    first.process.kill()
    wait_for(lambda: not our_processes(tmp_path, "fptc_tui --store"), 10)
    assert RunState(store).status().state == "running"
    second, third = Terminal([*ssh, app]), Terminal([*ssh, app])
    for terminal in (second, third):
        terminal.see("Finished: custom calibration")
        terminal.type("q")
        assert terminal.process.wait(20) == 0
    assert len(stored_timings(store)) == 540


def test_a_detached_script_outlives_its_ssh_connection(ssh, store, tmp_path):
    Path("train.py").write_text("import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)")
    line = f"cd {shlex.quote(str(tmp_path))}; {shlex.join([*FPTC, '--store', str(store.path)])}"
    first = Terminal([*ssh, f"{line} watch --detach train.py; sleep 60"])
    first.see("Started train.py")
    first.process.kill()
    second = Terminal([*ssh, line])
    second.see("1 running")
    second.type("2")
    second.see("time left unknown")
    Path("go").touch()
    second.see("done after")
    second.type("q")


@pytest.mark.parametrize("killed", [False, True])
def test_the_bar_keeps_to_the_last_line_and_gives_it_back(killed):
    Path("train.py").write_text("print(input('Name? ').upper())")
    terminal = Terminal([*FPTC, "watch", "train.py"])
    for expected in ("Name? ", "\x1b[1;23r", "\x1b[24;1H", "time left unknown"):
        terminal.see(expected)
    terminal.process.kill() if killed else terminal.type("ada\n")
    terminal.see("\x1b[r")
    assert killed or b"ADA\r\n" in terminal.seen
    assert terminal.process.wait(20) == -signal.SIGKILL * killed
