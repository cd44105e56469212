"""Damaged files give a data set or a DataError, within a cap on time and on memory."""

import os
import random
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

SAMPLES = {
    "tags.csv": "id,n,c,day,v,tags\n007,1.5,red,31/01/2024,5 kg,\"['a', 'b']\"\n"
    '8,,"x, y",1 Feb 24,$6,<a><c>\n',
    "flags.csv": "Title\n\nn;list;p;q\n1.234,5;a|b;1;x\n-;b;0;\n2;a;?;x\n",
    "f.arff": "@relation 'r: -C -2'\n@attribute n real\n@attribute c {a,'b c'}\n"
    "@attribute s string\n@attribute d date yyyy\n@attribute p {0,1}\n@attribute q {no,yes}\n"
    "@data\n1,a,'x\\'y',2024,1,no,{2}\n{0 ?,1 'b c',5 yes} % note\n",
    "clus.arff": "@attribute n real\n@attribute c hierarchical root/a,a/b\n@data\n1,b@a\n",
    "f.txt": "3 3 2\n0,1 0:0.5 2:1\n 1:2\n1 2:1e3\n",
    "f.svm": "0,1 1:0.5 3:1 # note\n 1:2\n",
    "f.jsonl": '{"n": 1, "o": {"v": [0.5, 1]}, "tags": ["a"]}\n'
    '{"n": "2", "tags": [{"name": "b"}]}\n',
}
OPTIONS = {
    "tags.csv": {"labels": "tags"},
    "flags.csv": {"label_count": 2},
    "f.jsonl": {"labels": "tags"},
}
PIECES = [
    *"\"'\\,;:|{}[]<>()%?@#/-.e019 \t\n\r\0²\u00a0\ufeff",
    "9" * 30,
    "1e999",
    "nan",
    "[" * 300,
]


def damaged(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 3, 20])
        text = text[:start] + rng.choice([*PIECES, "", "", text[start:end] * 30]) + text[end:]
    return text


def fuzz(folder, n_rounds):
    from skml_ext.datasets import DataError, load, load_table
    from skml_ext.preprocessing import TableEncoder

    warnings.simplefilter("ignore")
    for name, sample in SAMPLES.items():
        n_read = 0
        for seed in range(n_rounds):
            path, text = folder / name, damaged(sample, random.Random(seed))
            path.write_text(text, encoding="utf-8")
            try:
                if seed % 4:
                    X, y, feature_names, label_names = load(path, **OPTIONS.get(name, {}))
                    assert (X.shape[1], y.shape) == (
                        len(feature_names),
                        (X.shape[0], len(label_names)),
                    )
                else:
                    TableEncoder().fit_transform(load_table(path).X)
                n_read += 1
            except DataError as error:
                assert all(map(str.isprintable, str(error).split("\n")))
            except Exception as error:
                if not (isinstance(error, MemoryError) and "would need" in str(error)):
                    raise AssertionError(f"{name}: {text!r}") from error
        assert 0 < n_read < n_rounds, name


def test_damaged_files(tmp_path):
    pytest.importorskip("resource")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, tmp_path, "120"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200, env=environment)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    import resource

    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    fuzz(Path(sys.argv[1]), int(sys.argv[2]))
