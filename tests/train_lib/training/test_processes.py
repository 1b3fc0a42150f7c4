"""Faults and clusters, with real processes."""

import resource
import shutil
import signal
import socket

import pytest

from randms.train_lib import outputs
from randms.train_lib.runs import metrics_log
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny

pytestmark = pytest.mark.slow

RUN = {
    "objective__name": "wemix",
    "objective__drop": 0.5,
    "train__steps": 600,
    "train__log_every": 7,
    "train__eval_every": 300,
    "train__checkpoint_every": 100,
}


def start(source, workdir, *arguments, **options):
    return tiny.launch(f"--workdir={workdir}", *tiny.flags(source, **RUN), *arguments, **options)


def kill(process):
    process.kill()
    tiny.finish(process, -signal.SIGKILL)


def past(step, workdir):
    return lambda: tiny.logged_step(workdir) >= step


def assert_trained_alike(workdir, reference):
    expected = [pytest.approx(line, rel=1e-3) for line in metrics_log.read(reference)]
    assert metrics_log.read(workdir) == expected


@pytest.fixture(scope="module")
def unbroken(source, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    tiny.finish(start(source, workdir))
    return workdir


def test_kills_change_nothing(source, unbroken, tmp_path):
    def saving():
        return any(tmp_path.glob("checkpoints/[2-5]00.draft*"))

    for moment in (past(110, tmp_path), saving, past(420, tmp_path)):
        process = start(source, tmp_path)
        tiny.wait_until(moment, process)
        kill(process)
    assert "Going on from step" in tiny.finish(start(source, tmp_path))
    assert tiny.outcome(tmp_path) == tiny.outcome(unbroken)
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["500", "600"]


def test_signals_save_and_say_that_the_run_is_unfinished(source, unbroken, tmp_path):
    for number, step in [(signal.SIGTERM, 10), (signal.SIGINT, 310)]:
        process = start(source, tmp_path)
        tiny.wait_until(past(step, tmp_path), process)
        process.send_signal(number)
        output = tiny.finish(process, 128 + number)
        assert f"Stopped by {number.name}, and saved at step" in output
        assert "Traceback" not in output
        assert not (tmp_path / "result.json").exists()
    tiny.finish(start(source, tmp_path))
    assert tiny.outcome(tmp_path) == tiny.outcome(unbroken)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")
def test_a_failed_save_keeps_the_last_checkpoint(source, unbroken, tmp_path):
    workdir = shutil.copytree(unbroken, tmp_path / "run")
    shutil.rmtree(workdir / "checkpoints" / "600")
    for name in ("result.json", "metrics.jsonl"):
        (workdir / name).unlink()

    # Past this size, writes fail as on a full disk. The logs fit, and a checkpoint does not.
    process = start(source, workdir)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2500, 2500))
    output = tiny.finish(process, 1)
    assert "Cannot save the checkpoint of step 600" in output
    assert "checkpoints: File too large. Once" in output
    assert "goes on from that of step 500" in output
    assert "Traceback" not in output
    tiny.finish(start(source, workdir))
    assert tiny.outcome(workdir)[0] == tiny.outcome(unbroken)[0]


def test_a_second_process_is_refused(source, tmp_path):
    with outputs.claim(tmp_path, "config.json"):
        assert "Another process is using" in tiny.finish(start(source, tmp_path), 2)


def test_a_run_saved_on_four_devices_goes_on_and_is_scored_on_one(source, unbroken, tmp_path):
    train_and_evaluate(tiny.config(source, **RUN), tmp_path)
    assert "13" in tiny.finish(tiny.launch("evaluate", f"--workdir={tmp_path}"))
    shutil.rmtree(tmp_path / "checkpoints" / "600")
    (tmp_path / "result.json").unlink()
    assert "devices.count was 4, and is now 1" in tiny.finish(start(source, tmp_path))
    assert_trained_alike(tmp_path, unbroken)


def test_two_hosts_survive_a_kill_and_stop_together(source, unbroken, tmp_path):
    def pair(workdir):
        with socket.create_server(("127.0.0.1", 0)) as free:
            cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--hosts=2"]
        return [start(source, workdir, *cluster, f"--host-id={i}") for i in range(2)]

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    first, second = map(tiny.finish, pair(whole))
    assert "on 2 cpu device(s)" in first
    assert "Step" not in second
    assert_trained_alike(whole, unbroken)

    hosts = pair(broken)
    tiny.wait_until(past(110, broken), hosts[0])
    kill(hosts[1])
    hosts[0].kill()  # As a scheduler does when a job loses a host.
    hosts[0].communicate()

    hosts = pair(broken)
    tiny.wait_until(past(310, broken), hosts[0])
    hosts[1].terminate()
    for host in hosts:
        tiny.finish(host, 128 + signal.SIGTERM)

    for host in pair(broken):
        tiny.finish(host)
    assert tiny.outcome(broken) == tiny.outcome(whole)


def test_in_a_cluster_a_signal_before_the_first_step_stops_it_and_no_program_is_cached(
    source, tmp_path, monkeypatch
):
    monkeypatch.setenv("RANDMS_CACHE", str(tmp_path / "cache"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--hosts=1", "--host-id=0"]
    process = start(source, tmp_path / "run", *cluster)
    tiny.wait_until((tmp_path / "run" / "config.json").exists, process)
    process.terminate()
    process.communicate(timeout=300)
    assert process.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert not (tmp_path / "run" / "result.json").exists()
    assert not (tmp_path / "cache" / "compiled").exists()
