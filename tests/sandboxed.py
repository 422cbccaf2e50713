"""A worker that only runs a script in the sandbox, which takes a tenth of the time of a rehearsal."""

import json
import os
import runpy
import socket
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Run:
    out: str
    err: str
    ending: str
    writes: list
    denials: list  # what each was, with a ~ before the harmless ones

    @property
    def harmful(self):
        return [what for what in self.denials if what[0] != "~"]


def run(machine, source, network="denied", before=(), **environment):
    """The script finds the sandbox in its global `sandbox`. `before` are words that start the command."""
    script = Path(os.environ["HOME"]).with_name("script.py")
    script.write_text(textwrap.dedent(source))
    (lifeline, its_lifeline), (result, its_result) = socket.socketpair(), socket.socketpair()
    ends = its_lifeline.fileno(), its_result.fileno()
    order = {"module": "tests.sandboxed", "descriptors": ends[1:], "lifeline": ends[0]}
    order |= {"caller": os.getpid(), "network": network}
    with lifeline, result, result.makefile() as lines:
        with its_lifeline, its_result:
            done = subprocess.run(
                [
                    *before,
                    *machine.command(
                        sys.executable, "-P", "-m", "fptc_tui.sandbox.supervisor", json.dumps(order)
                    ),
                ],
                capture_output=True,
                text=True,
                pass_fds=ends,
                env=os.environ | {"TEST_SCRIPT": str(script)} | environment,
                timeout=120,
                start_new_session=True,
            )
        told, ending = [json.loads(line) for line in lines], lifeline.recv(1000).decode()
    writes, denials = told[-1] if told else ([], [])
    return Run(done.stdout, done.stderr, ending, writes, denials)


def succeed(*arguments, **options):
    done = run(*arguments, **options)
    assert done.ending == "exited with status 0", f"{done.ending}\n{done.err}\n{done.denials}"
    return done


def main():
    from fptc_tui.sandbox.inside import Sandbox

    result, found, folder = int(sys.argv[2]), {}, os.getcwd()  # noqa: PTH109
    os.set_inheritable(result, False)

    def tell(writes=()):
        denials = ["~" * each.harmless + each.what for each in list(found)]
        os.write(result, json.dumps([writes, denials]).encode() + b"\n")

    sandbox = Sandbox(sys.argv[1])
    sandbox.on_denial, sandbox.on_withdrawal = lambda denial, *_: tell(found.setdefault(denial)), found.pop
    sandbox.filter_calls()
    sandbox.enter(folder, dict(os.environ), [])
    sandbox.seal()
    try:
        runpy.run_path(os.environ["TEST_SCRIPT"], {"sandbox": sandbox}, "__main__")
    finally:
        writes = sandbox.writes()
        sandbox.hear()
        tell([os.path.relpath(path, folder) for path in writes])


if __name__ == "__main__":
    main()
