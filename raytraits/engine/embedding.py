"""A Ray Data actor's side of embedding. Apart, so that the other photo tasks need no PyTorch."""

from functools import cache

from raytraits.engine.worker import prepare_worker
from raytraits.learn.backbone import embed
from raytraits.learn.fit import Inputs
from raytraits.learn.shapes import Encoder

_device = cache(prepare_worker)


def embed_views(
    versions: tuple[object, ...], encoder: Encoder, photo: tuple[str, Inputs]
) -> tuple[str, Inputs]:
    key, views = photo
    return key, embed(encoder, views, _device(versions))
