import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers

from raytraits import RaytraitsError
from raytraits.models.encoder import NeuralShape
from raytraits.models.encoder_files import folder_of, pin_encoder
from raytraits.models.finetune import FinetuneShape
from raytraits.models.fit import Model
from raytraits.models.readings import Embedding
from raytraits.models.registry import dump_shape, load_shape
from raytraits.models.training.backbone import Backbone, checked_backbone
from raytraits.models.training.batches import CPU, gather
from raytraits.models.training.embedding import embed, embed_batch, frozen
from raytraits.models.training.footprint import MARGIN, PROCESS_BYTES, training_bytes
from raytraits.models.training.loop import train
from tests.encoders import NAME, small_copy
from tests.toys import assert_same_weights, embed_one, predict, toy_faces, toy_fit

IMAGES, LABELS = toy_faces()
CROPS = IMAGES.repeat(3, 1).repeat(3, 2)[:, :28, :28]
TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
PICTURES = {"image_size": 28, "patch_size": 14}


def pinned(folder):
    return pin_encoder(str(folder), print)


def saved(model, folder):
    model.save_pretrained(folder)
    stated = {"size": 28, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(stated))
    return pinned(folder)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return pinned(small_copy(tmp_path_factory.mktemp("encoder") / "dino", 28))


def test_an_embedding_by_name_is_what_transformers_gives():
    encoder = pin_encoder(NAME, print)
    assert (encoder.image_size, len(encoder.revision)) == (224, 40)
    crop = np.random.default_rng(0).integers(0, 256, (1, 224, 224, 3), np.uint8)
    pixels = (crop / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        theirs = transformers.AutoModel.from_pretrained(folder_of(encoder))(
            torch.tensor(pixels).float().permute(0, 3, 1, 2), output_hidden_states=True
        )
    expected = [theirs.pooler_output, *(theirs.hidden_states[n].mean(1) for n in range(12, 6, -1))]
    np.testing.assert_allclose(embed_one(encoder, crop, CPU), torch.stack(expected, 1), atol=2e-3)


@pytest.mark.parametrize(
    "make",
    [
        lambda t: t.ViTForImageClassification(t.ViTConfig(**TINY, **PICTURES)),
        lambda t: t.SiglipModel(t.SiglipConfig(vision_config=TINY | PICTURES, text_config=TINY)),
        lambda t: t.CLIPModel(t.CLIPConfig(vision_config=TINY | PICTURES, text_config=TINY)),
        lambda t: t.ResNetModel(t.ResNetConfig(hidden_sizes=[8, 16], depths=[1, 1])),
    ],
    ids=["no pooler", "siglip", "clip", "convolutional"],
)
def test_other_architectures_load_the_same_each_time_and_can_be_tuned(make, tmp_path):
    encoder, pixels = saved(make(transformers), tmp_path), torch.rand(2, 3, 28, 28)
    first, second = Backbone(encoder), Backbone(encoder)
    assert first(pixels).shape == (2, 3, 16) and torch.equal(first(pixels), second(pixels))
    first.unfreeze(1)
    trained = [weight.requires_grad for weight in first.parameters()]
    assert trained == sorted(trained) and len(set(trained)) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda t: t.ViTMAEModel(t.ViTMAEConfig(**TINY, image_size=28, patch_size=4)),
            "differently",
        ),
        (lambda t: t.BertModel(t.BertConfig(**TINY, vocab_size=9)), "cannot encode a picture"),
    ],
)
def test_a_network_that_is_no_steady_image_encoder_is_refused(make, message, tmp_path):
    with pytest.raises(RaytraitsError, match=message):
        embed_one(saved(make(transformers), tmp_path), CROPS[:1], CPU)


def test_an_overflow_is_called_an_overflow(tmp_path):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY, **PICTURES))
    model.embeddings.position_embeddings.data += 1e5
    encoder = saved(model, tmp_path)
    checked_backbone(encoder)
    with pytest.raises(RaytraitsError, match=r"overflows in float16\. Set RAYTRAITS_PRECISION"):
        checked_backbone(encoder, CPU, "float16")


@pytest.mark.parametrize("shard", ["1GB", "20KB"])
def test_an_encoder_comes_from_a_mirror_that_serves_files_but_no_listing(tmp_path, shard):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY, **PICTURES))
    model.save_pretrained = partial(model.save_pretrained, max_shard_size=shard)
    local = saved(model, tmp_path / "mirror")

    class Mirror(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            path = path.partition("?")[0]
            return str(tmp_path / "mirror" / (path.split("/")[-1] if "/resolve/" in path else "no"))

        def end_headers(self):
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", sha256(self.path.split("/")[-1].encode()).hexdigest())
            if not Path(self.translate_path(self.path)).exists():
                self.send_header("X-Error-Code", "EntryNotFound")
            super().end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        code = f"from {pin_encoder.__module__} import *; print(pin_encoder('lab/tiny', str).sha256)"
        environment = os.environ | hub | {"HF_HUB_CACHE": str(tmp_path / "cache")}
        digest = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        server.shutdown()
    assert digest.strip() == local.sha256


def test_pickles_remote_code_missing_weights_and_changed_files_are_refused(tmp_path):
    before = saved(transformers.ViTModel(transformers.ViTConfig(**TINY, **PICTURES)), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(RaytraitsError, match="not the one that the study began with"):
        Backbone(before)
    with pytest.raises(RaytraitsError, match="lacks weights"):
        Backbone(pinned(tmp_path))

    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(RaytraitsError, match="custom code"):
        Backbone(pinned(tmp_path))
    assert not (tmp_path / "ran").exists()

    (tmp_path / "config.json").write_text(json.dumps(config | {"hidden_size": "8"}))
    with pytest.raises(RaytraitsError, match="cannot load"):
        Backbone(pinned(tmp_path))

    pointers = {
        "config.json": config | {"transformers_weights": "other.safetensors"},
        "model.safetensors.index.json": {"weight_map": {"a": "pickled.bin"}},
    }
    for name, content in pointers.items():
        (tmp_path / name).write_text(json.dumps(content))
        with pytest.raises(RaytraitsError, match="with safetensors weights"):
            pinned(tmp_path)
        (tmp_path / "config.json").write_text(json.dumps(config))

    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(RaytraitsError, match="with safetensors weights"):
        pinned(tmp_path)


def test_finetuning_learns_stores_only_what_it_trained_and_resumes(encoder):
    fit, checkpoints = (
        replace(
            toy_fit(LABELS, epochs=4, augmentation=0, learning_rate=0.002),
            shape=FinetuneShape(encoder, 1),
        ),
        [],
    )
    outcome = train(fit, CROPS, after_epoch=checkpoints.append)
    guesses = predict(outcome.model, CROPS, fit.validation.rows)
    assert np.mean((guesses - fit.validation.labels) ** 2) == pytest.approx(outcome.best_loss, 1e-3)
    assert outcome.best_loss < 0.7 * LABELS.var()
    blocks = {name.split(".")[4] for name in outcome.model.weights if ".layer." in name}
    assert blocks == {"11"}
    original = {f"backbone.{n}": w for n, w in Backbone(encoder).state_dict().items()}
    assert all(
        (original[n].numpy() != w).any() for n, w in outcome.model.weights.items() if "fc1" in n
    )
    assert_same_weights(outcome.model, train(fit, CROPS, resume=checkpoints[1]).model)


def test_all_blocks_can_be_tuned_but_no_more_than_there_are(encoder):
    backbone = Backbone(encoder)
    with pytest.raises(RaytraitsError, match="has 12 blocks"):
        backbone.unfreeze(13)
    backbone.unfreeze(None)
    frozen = [name for name, weight in backbone.named_parameters() if not weight.requires_grad]
    assert frozen == ["model.embeddings.position_embeddings"]


def test_position_embeddings_that_are_not_resized_learn(tmp_path):
    backbone = Backbone(
        saved(transformers.ViTModel(transformers.ViTConfig(**TINY, **PICTURES)), tmp_path)
    )
    backbone.unfreeze(None)
    assert all(weight.requires_grad for weight in backbone.parameters())


def test_a_model_that_was_stored_with_trained_position_embeddings_still_uses_them(encoder):
    shape = FinetuneShape(encoder, None)
    network = shape.build(CROPS.shape[1:], 2).eval().requires_grad_(False)
    network.head.weight.normal_(std=0.001, generator=torch.Generator().manual_seed(0))
    network.offset.fill_(4)
    network.backbone.model.embeddings.position_embeddings.mul_(2)
    network.requires_grad_(True)  # so that it exports every weight, as earlier releases did
    model, rows = Model(shape, "regression", ("red", "green"), network.export()), np.arange(4)
    expected = network(gather(CROPS, rows, CPU)).detach()
    np.testing.assert_allclose(predict(model, CROPS, rows), expected, atol=1e-5)
    del model.weights["backbone.model.embeddings.position_embeddings"]
    assert abs(predict(model, CROPS, rows) - expected.numpy()).max() > 1e-3


def test_no_kernel_is_sought_on_the_hub(encoder, monkeypatch):
    sought = []
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *a, **k: sought.append(k))
    network = FinetuneShape(encoder, 1).build(CROPS.shape[1:], 2).train().eval()
    assert not sought and not network.backbone.model.use_kernels


@pytest.mark.parametrize("where", ["transformers.AutoModel.from_pretrained", "forward"])
@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
    ],
)
def test_the_encoder_is_not_blamed_for_a_lack_of_memory(encoder, where, error, monkeypatch):
    target = "raytraits.models.training.backbone.Backbone.forward" if where == "forward" else where
    monkeypatch.setattr(target, Mock(side_effect=error))
    with pytest.raises(RuntimeError) as raised:
        checked_backbone(encoder, CPU)
    assert raised.value is error


def test_the_memory_that_a_fit_needs_grows_with_its_batch_and_its_trained_blocks(encoder):
    def needed(top_blocks, batch_size):
        return training_bytes(FinetuneShape(encoder, top_blocks), CROPS, batch_size) - PROCESS_BYTES

    weights = sum(weight.nbytes for weight in Backbone(encoder).parameters())
    assert needed(None, 0) == pytest.approx(MARGIN * 4 * weights, rel=0.03)
    one, twelve = (needed(blocks, 100) - needed(blocks, 0) for blocks in (1, 12))
    assert one > 0 and 10 < twelve / one < 13


def test_a_neural_head_learns_and_standardises_by_its_own_training_faces(encoder):
    shape = NeuralShape(Embedding(encoder, ("wide",)), 32)
    assert load_shape(json.loads(json.dumps(dump_shape(shape)))) == shape
    inputs = np.array([embed_one(encoder, crop[None], CPU) for crop in CROPS])
    fit = replace(toy_fit(LABELS, augmentation=0, learning_rate=0.001), shape=shape)
    parent = train(fit, inputs)
    assert parent.best_loss < 0.5 * LABELS.var()
    child = train(fit, inputs + 5, parent.model).model.weights["standardise.mean"]
    np.testing.assert_allclose(child, inputs[:60].mean(0).ravel() + 5, atol=1e-4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_neither_threads_nor_neighbours_change_an_embedding(encoder, precision):
    reading, photos = Embedding(encoder, ("wide",), precision), list(CROPS[:8, None])
    alone = [embed(reading, [photo])[0] for photo in photos]
    np.testing.assert_array_equal(embed(reading, photos, CPU, threads=3), alone)
    exact = np.array(embed(replace(reading, precision="float32"), photos))
    assert alone[0].dtype == np.float32 and np.std(alone - exact) < 0.1 * exact.std(0).mean()
    assert load_shape(dump_shape(NeuralShape(reading, 4))).reads.precision == precision


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_gpus_batches_do_not_depend_on_neighbours_either(encoder, precision):
    backbone, photos = frozen(encoder, precision, CPU), [CROPS[n : n + 2] for n in range(3)]
    together = embed_batch(backbone, 4, photos)
    np.testing.assert_array_equal(embed_batch(backbone, 4, photos[2:]), together[2:])
    exact = np.array(embed(Embedding(encoder, ("wide", "tight")), photos))
    assert np.abs(together - exact).max() < 0.05 * exact.std()
