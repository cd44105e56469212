"""Under a real limit on its address space, a reader either finishes or refuses in time."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

HEADER = ",".join(f"c{i}" for i in range(200)) + "\n"
ROW = ",".join("01" * 100) + "\n"
ARFF = "".join(f"@attribute c{i} real\n" for i in range(200)) + "@data\n"
# Each file's header, row and number of rows, the MiB that it is given, and whether they are enough.
CASES = {
    "fits.csv": (HEADER, ROW, 25_000, 200, True),
    "bits.csv": (HEADER, ROW, 25_000, 70, False),
    "packed.csv.gz": (HEADER, ROW, 100_000, 200, False),
    "packed.arff.gz": (ARFF, ROW, 100_000, 200, False),
    "packed.svm.gz": ("", "1 1:1 2:1 3:1\n", 4_000_000, 200, False),
    "line.csv.gz": ("", "a", 30_000_000, 200, False),
    "wide.svm": ("", "1 2000000000:1\n", 1, 200, False),
}


def read_within_limits(folder):
    import resource

    import psutil

    from skml_ext.datasets import load

    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    for name, (header, row, n_rows, n_mib, is_enough) in CASES.items():
        path, data = folder / name, (header + row * n_rows).encode()
        path.write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
        resource.setrlimit(
            resource.RLIMIT_AS, (psutil.Process().memory_info().vms + n_mib * 2**20, hard)
        )
        try:
            outcome = str(load(path, label_count=10).X.shape)
        except MemoryError as error:
            outcome = str(error)
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        assert ("(25000, 190)" if is_enough else f"{name} would need") in outcome, (name, outcome)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_refusals_under_a_real_limit(tmp_path):
    command = [sys.executable, __file__, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    read_within_limits(Path(sys.argv[1]))
