from concurrent.futures import ThreadPoolExecutor

from randms.train_lib.runs.plan import read_plan
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Point


def test_many_jobs_may_start_one_sweep_at_once(tmp_path):
    points = [Point.of({}, {"seed": seed}) for seed in range(8)]
    with ThreadPoolExecutor(8) as jobs:
        list(jobs.map(lambda p: running.write_plan(tmp_path / "new", [p], append=True), points))
    assert set(read_plan(tmp_path / "new")) == {point.name for point in points}
