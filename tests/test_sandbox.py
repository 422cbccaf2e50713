"""The sandbox, on each kind of machine: code sees what it would outside, and changes nothing there."""

import fcntl
import json
import os
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from uuid import uuid4

import pytest

from tests import file_operations, sandboxed
from tests.helpers import contents, needs_root, on_machines, wait_for
from tests.machines import PROJECT_GROUP, Machine

every_machine = on_machines()
supervised = on_machines(lambda machine: machine.is_supervised)


@every_machine
def test_random_file_operations_look_the_same_and_change_nothing(machine, work):
    seeds = range(int(os.environ.get("TEST_SEEDS", 12)))
    for side in ("plain", "sandboxed"):
        for seed in seeds:
            file_operations.lay_out(work / side / str(seed))
    machine.give(work)
    source = f"""
import json, os, sys
from tests.file_operations import outcomes
for seed in {seeds}:
    os.chdir(os.path.join({str(work)!r}, os.environ["SIDE"], str(seed)))
    print(json.dumps(outcomes(seed, 40, {machine.is_supervised})))
"""
    before = contents(work / "sandboxed")
    inside = sandboxed.succeed(machine, source, SIDE="sandboxed")
    assert contents(work / "sandboxed") == before and not inside.denials
    command = machine.command(sys.executable, "-c", source)
    plain = subprocess.check_output(command, env=os.environ | {"SIDE": "plain"}, text=True)
    for outside_line, inside_line in zip(plain.splitlines(), inside.out.splitlines(), strict=True):
        assert json.loads(inside_line) == json.loads(outside_line)


@every_machine
def test_writes_here_elsewhere_and_in_the_home_are_read_back_and_listed(machine, work):
    for name in ("../results/old.txt", "model.bin", "stale.txt", "kept.txt", "out/fold"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("last night's")
    machine.give(work.parent)
    before = contents(work.parent / "results"), contents(work), contents(Path.home())
    done = sandboxed.succeed(
        machine,
        """
        import multiprocessing, os, pathlib, tempfile
        def write(name):
            (path := pathlib.Path(name).expanduser()).parent.mkdir(parents=True, exist_ok=True)
            path.write_text("new")
        if __name__ == "__main__":
            os.rename("out", "aside")
            names = "model.bin", "../results/old.txt", "~/.cache/hub/weights", "out/new"
            for method, name in zip(["fork", "spawn", "forkserver", "fork"], names):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    pool.map(write, [name])
            print({pathlib.Path(name).expanduser().read_text() for name in names}, os.listdir("out"))
            os.remove("stale.txt"), open("kept.txt", "r+").close(), tempfile.mkstemp()
        """,
    )
    assert done.out == "{'new'} ['new']\n" and not done.denials
    assert set(done.writes) == {
        *("../home/.cache/hub/weights", "../results/old.txt", "aside/fold"),
        *("model.bin", "out/fold", "out/new", "stale.txt"),
    }
    assert (contents(work.parent / "results"), contents(work), contents(Path.home())) == before


@pytest.fixture
def servers(work):
    """Sockets of each kind outside the sandbox. Gives their families, types and addresses, and a check."""
    kinds = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, socket.SOCK_STREAM, "stream.sock"),
        "unix datagram": (socket.AF_UNIX, socket.SOCK_DGRAM, "datagram.sock"),
        "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid4().hex}"),
    }
    with ExitStack() as stack:
        made = {name: stack.enter_context(socket.socket(*each[:2])) for name, each in kinds.items()}
        for name, server in made.items():
            server.bind(kinds[name][2])
            server.setblocking(False)
            if server.type == socket.SOCK_STREAM:
                server.listen()

        def heard():
            found = {}
            for name, server in made.items():
                try:
                    with server.accept()[0] if server.type == socket.SOCK_STREAM else server.dup() as line:
                        found[name] = line.recv(100)
                except BlockingIOError:
                    pass
            return found

        yield (
            {name: (int(each.family), int(each.type), each.getsockname()) for name, each in made.items()},
            heard,
        )


SEND = """
import socket
for name, (family, kind, address) in {}.items():
    for send in ("connect", "sendto", "sendmsg") if kind == socket.SOCK_DGRAM else ("connect",):
        with socket.socket(family, kind) as line:
            try:
                if send == "connect":
                    line.connect(address), line.send(b"score")
                elif send == "sendto":
                    line.sendto(b"score", address)
                else:
                    line.sendmsg([b"score"], [], 0, address)
            except OSError:
                pass
"""


@every_machine
def test_no_server_is_reached_by_any_kind_of_socket_and_each_is_named(machine, work, servers):
    addresses, heard = servers
    machine.give(work)
    source = SEND.format(addresses)
    if machine.is_supervised:
        source += (
            f"import subprocess, sys; subprocess.run([sys.executable, '-I', '-c', {source!r}], check=True)"
        )
    done = sandboxed.succeed(machine, source)
    assert heard() == {} and len(done.denials) == 5
    assert all(
        name in str(done.harmful) for name in ("stream.sock", "datagram.sock", str(addresses["tcp"][2][1]))
    )
    assert len(done.harmful) == 5 - machine.is_supervised  # a dropped datagram changes nothing for the code


@supervised
def test_an_allowed_network_reaches_every_kind_of_server(machine, work, servers):
    addresses, heard = servers
    machine.give(work)
    assert not sandboxed.succeed(machine, SEND.format(addresses), "allowed").denials
    assert heard() == dict.fromkeys(addresses, b"score")


@supervised
def test_the_end_of_loading_cuts_open_connections_and_only_a_wait_for_an_answer_is_harmful(
    machine, work, servers
):
    addresses, heard = servers
    machine.give(work)
    done = sandboxed.succeed(
        machine,
        f"""
        import socket, subprocess, sys
        lines = {{}}
        for name, (family, kind, address) in {addresses}.items():
            lines[name] = socket.socket(family, kind)
            lines[name].connect(address), lines[name].send(b"load")
        child = subprocess.Popen(["sleep", "100"], pass_fds=[lines["abstract"].fileno()])
        lines.pop("abstract").close()
        own = socket.create_server(("127.0.0.1", 0))
        inside, (far_end, _) = socket.create_connection(own.getsockname()), own.accept()
        sandbox.end_loading()
        inside.send(b"kept"), print(far_end.recv(9))
        lines["tcp"].send(b"goodbye"), lines["tcp"].close(), lines["udp"].send(b"score")
        lines["unix"].send(b"insert")
        try:
            lines["unix"].recv(1)
        except ConnectionError:
            pass
        print(socket.socket().connect_ex({addresses["tcp"][2]}) > 0)
        """,
        "loading",
    )
    assert done.out == "b'kept'\nTrue\n" and heard() == dict.fromkeys(addresses, b"load")
    assert [what.partition(" to ")[0] for what in done.harmful] == [
        "a child's open connection",
        "a write or query",
        "a write or query",
    ]
    assert "stream.sock after training began" in done.harmful[1] and len(done.denials) == 5


@supervised
def test_its_own_sockets_pipes_pools_locks_and_shared_memory_work(machine, work):
    machine.give(work)
    done = sandboxed.succeed(
        machine,
        """
        import fcntl, multiprocessing, os, socket, subprocess, threading
        from multiprocessing.shared_memory import SharedMemory
        if __name__ == "__main__":
            with socket.socket() as free:
                free.bind(("127.0.0.1", 0))
                port = free.getsockname()[1]
            assert socket.socket().connect_ex(("127.0.0.1", port))  # as if its server were still starting
            for family, address in (socket.AF_INET, ("127.0.0.1", port)), (1, "own.sock"), (1, f"\\0{port}"):
                with socket.socket(family) as server, socket.socket(family) as client:
                    server.bind(address), server.listen(), client.connect(address), client.send(b"a")
                    print(server.accept()[0].recv(1))
            os.mkfifo("own.pipe")
            writer = subprocess.Popen("sleep 0.5; echo piped >own.pipe", shell=True)
            print(open("own.pipe").read().strip(), writer.wait())
            with multiprocessing.Manager() as manager, multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(len, [manager.list("ab")]))
            memory = SharedMemory(create=True, size=1)
            memory.buf[0] = 7
            print((other := SharedMemory(memory.name)).buf[0]), other.close(), memory.close(), memory.unlink()
            fcntl.flock(held := open("own.lock", "w"), fcntl.LOCK_EX)
            print(subprocess.run(["flock", "-n", "own.lock", "true"]).returncode)
            os.makedirs("new/folder"), subprocess.run(["touch", "made"], cwd="new/folder", check=True)
            print(os.listdir("new/folder"))
        """,
    )
    assert done.out.split() == ["b'a'"] * 3 + ["piped", "0", "[2]", "7", "1", "['made']"] and not done.denials


@on_machines(lambda machine: machine.kernel != "no-supervisor")
@pytest.mark.slow
def test_a_named_pipe_is_not_drained(machine, work):
    os.mkfifo("feed")
    machine.give(work)
    with os.fdopen(os.open("feed", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        pipe.write(b"rows")
        readers = ["open('feed').read()", "os.read(os.open('feed', os.O_RDONLY | os.O_NONBLOCK), 9)"]
        for reader in [*readers, "os.system('cat feed')"] if machine.is_supervised else readers:
            done = sandboxed.run(machine, f"import os; {reader}")
            assert done.harmful == [f"the use of the named pipe {work}/feed"]
        assert pipe.read() == b"rows"


@supervised
def test_real_locks_are_neither_held_nor_waited_for(machine, work, reports):
    for name in ("free", "taken"):
        Path(name).touch()
    machine.give(work)
    Path(os.environ["TEST_REPORTS"]).chmod(0o622)
    source = """
        import fcntl, os, time
        for name in ("free", "taken"):
            fcntl.flock(file := os.open(name, os.O_RDONLY), fcntl.LOCK_EX), fcntl.lockf(file, fcntl.LOCK_SH)
        os.write(os.open(os.environ["TEST_REPORTS"], os.O_WRONLY | os.O_NOCTTY), b"%d\\n" % os.getpid())
        time.sleep(100)
    """
    with Path("taken").open() as taken, Path("free").open("w") as free, ThreadPoolExecutor() as pool:
        fcntl.flock(taken, fcntl.LOCK_EX)
        running = pool.submit(sandboxed.run, machine, source)
        [holder] = wait_for(reports)
        try:
            fcntl.flock(free, fcntl.LOCK_EX | fcntl.LOCK_NB), fcntl.lockf(free, fcntl.LOCK_EX | fcntl.LOCK_NB)
        finally:
            os.kill(holder, 9)
        assert not running.result().denials


@supervised
def test_shared_memory_modes_owners_and_other_processes_stay_as_they_are(machine, work):
    Path("data").write_text("rows")
    machine.give(work)
    with ExitStack() as stack:
        memory = stack.enter_context(closing(SharedMemory(create=True, size=1)))
        stack.callback(memory.unlink)
        Path("/dev/shm", memory.name).chmod(0o666)
        bystander = stack.enter_context(subprocess.Popen(machine.command("sleep", "100")))
        stack.callback(bystander.kill)
        before, memory.buf[0] = contents(work), 1
        done = sandboxed.succeed(
            machine,
            f"""
            import contextlib, mmap, os, _posixshmem
            seen = mmap.mmap(_posixshmem.shm_open("/{memory.name}", os.O_RDWR), 1)
            seen[0] += 1
            open("/dev/shm/{memory.name}-new", "w").close()
            os.fchmod(os.open("data", os.O_RDONLY), 0o400), os.lchown("data", -1, {PROJECT_GROUP})
            print(seen[0], oct(os.stat("data").st_mode))
            with contextlib.suppress(PermissionError):
                os.kill({bystander.pid}, 9)
            """,
        )
        assert done.out == "2 0o100400\n" and memory.buf[0] == 1 and bystander.poll() is None
        assert contents(work) == before and not Path(f"/dev/shm/{memory.name}-new").exists()
        assert done.harmful == [f"a signal to the process {bystander.pid}, which it did not start"]


@on_machines(lambda machine: machine.is_supervised or machine.sandbox == "namespaces")
def test_a_database_in_wal_mode_is_seen_whole_and_is_not_changed(machine, work):
    with closing(sqlite3.connect("runs.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE runs (n); INSERT INTO runs VALUES (1), (2)"
        )
        machine.give(work)
        done = sandboxed.succeed(
            machine,
            """
            import sqlite3
            with sqlite3.connect("runs.db") as database:
                database.execute("INSERT INTO runs VALUES (3)")
            print(*database.execute("SELECT count(*) FROM runs").fetchone())
            """,
        )
        assert done.out == "3\n" and database.execute("SELECT count(*) FROM runs").fetchone() == (2,)


@supervised
@pytest.mark.slow
def test_a_read_of_standard_input_is_reported_however_it_is_made(machine, work):
    machine.give(work)
    for reader in (
        "sys.stdin.read()",
        "open('/dev/stdin').read()",
        "subprocess.check_output('cat', text=True)",
    ):
        done = sandboxed.succeed(machine, f"import subprocess, sys; print(repr({reader}))")
        assert done.out == "''\n" and "standard input" in done.harmful[0]
    assert not sandboxed.succeed(machine, "import os; os.system('echo piped | cat')").denials


@every_machine
@pytest.mark.slow
def test_scratch_has_a_limit_and_goes_away(machine, work):
    for opened in ("open('log', 'wb')", "tempfile.TemporaryFile()"):
        machine.give(work)
        done = sandboxed.run(
            machine,
            f"""
            import os, tempfile, time
            print(os.path.dirname(os.readlink("/proc/self/fd/0")), flush=True)
            os.makedirs("closed/folder"), os.chmod("closed", 0)
            file = {opened}
            for _ in range(1000):
                file.write(bytes(100_000)), time.sleep(0.01)
            """,
            FPTC_SCRATCH_LIMIT="1M",
        )
        assert done.ending == "wrote more than the 1.05 MB of scratch" and "scratch" in done.harmful[0]
        assert "fptc-" in done.out and not Path(done.out.strip()).exists() and not contents(work)


@supervised
def test_a_file_too_large_for_scratch_can_be_read_and_replaced_but_not_changed(machine, work):
    Path("large").write_bytes(bytes(2_000_000))
    machine.give(work)
    source = """
        try:
            open("large", "a")
        except PermissionError:
            print(len(open("large").read()), open("large", "w").write("new"))
        __import__("time").sleep(0.5)  # so that the supervisor measures scratch
    """
    done = sandboxed.succeed(machine, source, FPTC_SCRATCH_LIMIT="1M")
    assert done.out == "2000000 3\n" and "larger than the 1.05 MB" in done.harmful[0]


@every_machine
def test_devices_can_be_opened_for_writing_and_controlled_as_a_gpu_must_be(machine, work):
    machine.give(work)
    source = """
        import fcntl, os
        print(len(fcntl.ioctl(os.open("/dev/urandom", os.O_RDWR), 0x80045200, bytes(4))))
        open("/proc/self/comm", "w").write("renamed")
    """
    assert sandboxed.succeed(machine, source).out == "4\n"


HOUSEKEEPING = """
    import os, pathlib, shutil
    for top in map(pathlib.Path, {}):
        with open(top / "log") as old, open(top / "out/copy", "w") as new:
            new.write(old.read())
        (top / "model").write_text("new"), (top / "log").open("a").write(" more")
        os.replace(top / "out/copy", top / "moved"), os.remove(top / "stale")
        shutil.rmtree(top / "out"), os.makedirs(top / "out/fold")
        print(*(each.read_text() for each in sorted(top.glob("*")) if each.is_file()), end=" ")
        print(os.listdir(top / "out"))
"""


def lay_out(*tops):
    for top in tops:
        (top / "out/deep").mkdir(parents=True)
        for name in ("log", "model", "stale", "out/deep/fold"):
            (top / name).write_text("old")


@needs_root
@pytest.mark.parametrize("kernel", ["new", "container"])
def test_files_of_a_colleague_in_a_project_group_can_be_changed(work, kernel):
    lay_out(work, project := work.with_name("lab") / "project")
    for path in (work, *work.rglob("*"), project.parent, *project.parent.rglob("*")):
        os.chown(path, 1, PROJECT_GROUP)
        path.chmod(0o2770 if path.is_dir() else 0o660)
    before = contents(work), contents(project)
    done = sandboxed.succeed(Machine(kernel, True), HOUSEKEEPING.format([".", str(project)]))
    assert done.out == "old more new old ['fold']\n" * 2 and not done.denials
    assert (contents(work), contents(project)) == before


@needs_root
@pytest.mark.parametrize("unprivileged", [False, True])
def test_a_working_folder_with_a_mount_below_it_can_be_changed(work, unprivileged):
    lay_out(work)
    Path("volume").mkdir()
    (machine := Machine("new", unprivileged)).give(work)
    before = contents(work)
    mounting = 'mount -t tmpfs tmpfs volume && echo rows >volume/data && exec "$@"'
    source = (
        HOUSEKEEPING.format(["."])
        + "    os.rename('moved', 'volume/moved'), print(sorted(os.listdir('volume')))"
    )
    done = sandboxed.succeed(machine, source, before=["unshare", "--mount", "sh", "-c", mounting, "sh"])
    assert done.out == "old more new old ['fold']\n['data', 'moved']\n" and not done.denials
    assert contents(work) == before and {"model", "log", "stale", "volume/moved"} <= set(done.writes)


def test_the_scratch_of_a_supervisor_that_was_killed_with_its_parent_is_removed_by_the_next(work):
    done = sandboxed.run(
        Machine("bare"),
        """
        import os, posix
        print(os.path.dirname(posix.readlink("/proc/self/fd/0")), flush=True)
        os.killpg(os.getsid(0), 9)
        """,
    )
    assert done.ending == "" and "fptc-" in done.out
    sandboxed.succeed(Machine(), "")
    wait_for(lambda: not Path(done.out.strip()).exists())


def test_the_time_for_which_calls_were_held_up_is_known(work):
    source = """
        import os, time
        before, start = sandbox.added_seconds(), time.monotonic()
        for _ in range(2000):
            os.stat(".")
        print((sandbox.added_seconds() - before) / (time.monotonic() - start))
    """
    shares = [float(sandboxed.succeed(machine, source).out) for machine in map(Machine, ("new", "container"))]
    assert shares[0] == 0 < shares[1] < 1
