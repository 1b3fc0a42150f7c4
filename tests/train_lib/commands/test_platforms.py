"""What the command assumes of the machine."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
from PIL import Image

from randms.train_lib import memory
from tests import tiny
from tests.conftest import ROOT

# Our own code gets an `os` and a `signal` that have only what Windows has. The libraries know
# which platform they are on, and keep the real ones.
WITHOUT_POSIX = """
import builtins, sys, types

LACKING = {
    "os": "getuid geteuid getgid chown fork killpg setsid uname sched_getaffinity getloadavg nice "
    "statvfs sysconf mkfifo fdatasync posix_fadvise wait4 O_DIRECTORY O_NOFOLLOW O_NONBLOCK",
    "signal": "SIGKILL SIGHUP SIGALRM SIGUSR1 SIGPIPE SIGQUIT alarm setitimer pthread_sigmask",
}
real = builtins.__import__

def hiding(name, globals=None, *rest, **options):
    module = real(name, globals, *rest, **options)
    if (globals or {}).get("__name__", "").startswith("randms"):
        if name in ("fcntl", "resource", "pwd", "grp", "termios"):
            raise ImportError(name)
        if name in LACKING:
            kept = {k: v for k, v in vars(module).items() if k not in LACKING[name].split()}
            return types.SimpleNamespace(**kept)
    return module

builtins.__import__ = hiding
from randms.train_lib.commands.cli import main
sys.exit(main())
"""


@pytest.mark.slow
def test_it_trains_goes_on_and_predicts_without_the_posix_calls(source, tmp_path):
    def randms(*arguments):
        # Windows would read and write text in a code page, unless it is told otherwise.
        command = [sys.executable, "-X", "warn_default_encoding", "-c", WITHOUT_POSIX, *arguments]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert not [x for x in done.stderr.splitlines() if "Encoding" in x and "train_lib" in x]
        return done.stdout + done.stderr

    workdir = f"--workdir={tmp_path / 'run'}"
    randms("train", *tiny.flags(tiny.write_data(tmp_path / "new.npz")), workdir)
    (tmp_path / "run/result.json").unlink()
    assert "Going on from step 12" in randms("train", workdir)
    Image.new("RGB", (8, 8), (70, 170, 70)).save(tmp_path / "green.png")
    assert "green.png,1," in randms("predict", workdir, str(tmp_path / "green.png"))


@pytest.mark.parametrize(
    ("tunables", "is_tuned"), [("", True), ("glibc.malloc.arena_max=2", False)]
)
def test_a_users_own_allocator_settings_stand(monkeypatch, tunables, is_tuned):
    monkeypatch.setattr(os, "environ", {"GLIBC_TUNABLES": tunables})
    monkeypatch.setattr(memory.platform, "libc_ver", lambda: ("glibc", "2.36"))
    for module in ("ctypes", "gc", "atexit"):
        monkeypatch.setattr(memory, module, Mock())
    memory.tune()
    assert memory.ctypes.CDLL.called is is_tuned
