"""gcsfs's, Beam's and TensorFlow's own clients, on the same objects."""

import os

import pytest
import tensorflow as tf
from apache_beam.io.filesystems import FileSystems

from babyweight.storage import file_sizes, locate, remove, writing_atomically

TOP = "gs://demo-bucket/run"


def test_each_client_reads_what_the_others_wrote(cloud):
    content = os.urandom(300_000)
    tf.io.gfile.makedirs(f"{TOP}/draft/empty")
    with tf.io.gfile.GFile(f"{TOP}/draft/by tensorflow", "wb") as file:
        file.write(content)
    tf.io.gfile.rename(f"{TOP}/draft", f"{TOP}/kept")
    with FileSystems.create(f"{TOP}/kept/by beam") as file:
        file.write(content)
    (locate(TOP) / "kept/by gcsfs").write_bytes(content)

    names = ["by beam", "by gcsfs", "by tensorflow"]
    assert file_sizes(locate(TOP)) == {f"kept/{name}": len(content) for name in names}
    assert sorted(tf.io.gfile.listdir(f"{TOP}/kept")) == [*names, "empty/"]
    for path in (f"{TOP}/kept/{name}" for name in names):
        with tf.io.gfile.GFile(path, "rb") as one, FileSystems.open(path) as another:
            assert one.read() == another.read() == locate(path).read_bytes() == content


@pytest.mark.parametrize("remote", [False, True])
def test_a_write_that_fails_halfway_leaves_the_whole_file(request, tmp_path, remote):
    folder = locate(TOP if remote and request.getfixturevalue("cloud") else tmp_path)
    with writing_atomically(folder / "rows") as file:
        file.write(b"whole")

    def write_half():
        with writing_atomically(folder / "rows") as file:
            file.write(b"ha")
            raise MemoryError

    with pytest.raises(MemoryError):
        write_half()
    assert file_sizes(folder) == {"rows": len(b"whole")}


def test_removing_a_folder_takes_the_placeholders_that_tensorflow_made(cloud):
    tf.io.gfile.makedirs(f"{TOP}/a/empty")
    (locate(TOP) / "a/file").write_bytes(b"1")
    locate(f"{TOP}-2/file").write_bytes(b"2")
    remove(locate(TOP))
    assert os.listdir(cloud.local_path("gs://demo-bucket")) == ["run-2"]
    assert "batch" in cloud.calls
