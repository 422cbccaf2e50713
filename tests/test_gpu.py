"""Rehearsal on a real GPU. These are skipped on a machine that has none."""

from pathlib import Path

import pytest

from fptc_tui.measure.limits import gpu_conditions, gpu_devices
from tests.helpers import contents, fptc

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not gpu_devices(), reason="this machine has no GPU")]
STEPS = """\
import torch
device = "cuda" if torch.cuda.is_available() else "cpu"
held = torch.empty({bytes}, dtype=torch.uint8, device=device)
net = torch.nn.Linear(2048, 2048).to(device)
for step in range({steps}):
    net(torch.randn(2048, 2048, device=device)).sum().backward()
torch.save(net.state_dict(), "net.pt")
"""


def test_the_steps_run_on_the_gpu_and_the_answer_has_its_memory(cli):
    Path("train.py").write_text(STEPS.format(bytes=2**30, steps=10**6))
    before = contents()
    answer = cli("predict", "--script", "train.py", "--json", "--no-save").json
    assert answer["complete"] and contents() == before, answer["warnings"]
    assert answer["device"] and 2**30 < answer["device_peak_bytes"] < 2**31
    assert "gres=gpu:1" in cli("predict", "--script", "train.py", "--format", "sbatch").out


def test_a_job_that_is_too_large_for_the_gpu_is_said_not_to_fit(cli):
    Path("train.py").write_text(STEPS.format(bytes=2**42, steps=10))
    answer = cli("predict", "--script", "train.py", "--json").json
    assert not answer["complete"] and "will not fit" in answer["stopped"]["reason"]


def test_a_hidden_gpu_is_priced_as_the_cpu_with_a_warning(cli, monkeypatch):
    with_gpu = gpu_conditions()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    Path("train.py").write_text(STEPS.format(bytes=1, steps=1000))
    answer = cli("predict", "--script", "train.py", "--json").json
    assert answer["complete"] and answer["device"] is None and "gpu-not-priced" in answer["warning_codes"]
    assert gpu_conditions() != with_gpu


def test_a_watched_job_trains_on_the_gpu():
    Path("train.py").write_text(STEPS.format(bytes=1, steps=3000) + "print(net.weight.device)")
    done = fptc("watch", "train.py")
    assert (done.returncode, done.stdout) == (0, "cuda:0\n") and "runs without it" not in done.stderr
