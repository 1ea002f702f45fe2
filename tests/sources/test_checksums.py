import os

from babyweight.sources.catalog import open_source


def test_a_version_follows_the_content_and_not_the_time(tmp_path):
    for name in ("b.csv", "a.csv"):
        (tmp_path / name).write_text("123456789")
    source = open_source(str(tmp_path))
    assert source.locations() == [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]
    assert source.files() == dict.fromkeys(source.locations(), "crc32c:e3069283")
    before = source.version()

    os.utime(tmp_path / "a.csv", (0, 0))
    assert open_source(str(tmp_path)).version() == before
    (tmp_path / "a.csv").write_text("123456780")
    os.utime(tmp_path / "a.csv", (0, 0))
    assert open_source(str(tmp_path)).version() != before
