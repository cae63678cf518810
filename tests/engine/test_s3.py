import numpy as np
import pytest

from raytraits import RaytraitsError
from raytraits.data.photos import SUFFIXES
from raytraits.engine.cache import Cache
from raytraits.engine.s3 import S3Folder, mirror_file, mirror_folder
from raytraits.progress import Progress


@pytest.fixture
def bucket(aws):
    where = {"LocationConstraint": "us-west-2"}
    aws.client("s3").create_bucket(Bucket="faces", CreateBucketConfiguration=where)
    return S3Folder("s3://faces")


def test_a_mirror_follows_changes_on_both_sides_and_fetches_nothing_else(bucket, tmp_path):
    def mirror():
        folder = mirror_folder(
            "s3://faces/set", SUFFIXES, tmp_path / "mirror", Progress(quiet=True)
        )
        return {str(path.relative_to(folder)): path for path in folder.rglob("*.*")}

    for name in (
        "set/a.jpg",
        "set/b.jpg",
        "set/c.jpg",
        "set/é/d.JPG",
        "set/notes.txt",
        "set2/e.jpg",
    ):
        bucket.put(name, b"old")
    before = mirror()
    untouched = before["é/d.JPG"].stat().st_mtime_ns
    bucket.put("set/a.jpg", b"new")
    bucket.delete("set/b.jpg")
    before["c.jpg"].write_bytes(b"bad")
    after = {name: path.read_bytes() for name, path in mirror().items()}
    assert after == {"a.jpg": b"new", "c.jpg": b"old", "é/d.JPG": b"old"}
    assert before["é/d.JPG"].stat().st_mtime_ns == untouched


def mirror_photos(url, folder, progress):
    return mirror_folder(url, SUFFIXES, folder, progress)


def test_what_is_missing_or_misnamed_is_refused(bucket, tmp_path):
    bucket.put("set/../../out.jpg", b"x")
    for mirror, url, cause in [
        (mirror_photos, "s3://nowhere/set", "s3://nowhere/set.*NoSuchBucket"),
        (mirror_photos, "s3://faces/other", "holds no photos"),
        (mirror_photos, "s3://faces/set", "no path of its own"),
        (mirror_file, "s3://faces/ratings.csv", "no table"),
    ]:
        with pytest.raises(RaytraitsError, match=cause):
            mirror(url, tmp_path / "mirror", Progress(quiet=True))


def test_checkpoints_reach_another_machine_but_photos_do_not(bucket, tmp_path):
    def cache(name):
        return Cache(tmp_path / name, backup=S3Folder("s3://faces/checkpoints"))

    for kind in ("checkpoints", "photos"):
        cache("lost").write(kind, "key", {"epoch": 3}, {"weights": np.ones(2)})
    assert list(bucket.list()) == ["checkpoints/checkpoints/key"]
    assert cache("new").read("checkpoints", "key")[0] == {"epoch": 3}
    bucket.put("checkpoints/checkpoints/key", b"damaged")
    assert cache("third").read("checkpoints", "key") is None
    cache("new").remove("checkpoints", "key")
    assert bucket.list() == {}
