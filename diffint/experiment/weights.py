"""Pretrained weights: where each file comes from, and what it must contain."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch


@dataclass(frozen=True)
class Weights:
    """One published file. `name` is its place in a `weights` folder, or in torch's cache."""

    name: str
    sha256: str | None = None
    url: str | None = None
    repository: str | None = None
    revision: str | None = None

    def locate(self, folder: str | None) -> Path:
        """The file in `folder` if one is given; otherwise in a cache, downloaded if need be."""
        if folder is not None:
            if not (path := Path(folder) / self.name).is_file():
                raise ValueError(
                    f"missing weights: {path} does not exist (get it from {self.origin})"
                )
            return path
        try:
            return self._download()
        # Each client has its own errors for a host that cannot be reached.
        except Exception as error:
            raise ValueError(
                f"missing weights: could not download {self.origin} ({type(error).__name__}). "
                f"Save it as DIR/{self.name} and set weights=DIR"
            ) from error

    def verified(self, folder: str | None, rehearsal: bool = False) -> tuple[Path, str]:
        """The file and its checksum, which must be the published one unless this is a rehearsal."""
        path = self.locate(folder)
        found = _sha256(path, path.stat().st_mtime_ns)
        if self.sha256 not in (None, found) and not rehearsal:
            raise ValueError(
                f"{path} is not the published file: its SHA-256 starts {found[:12]}, not "
                f"{str(self.sha256)[:12]}. Fetch it again, or set rehearsal=true to test with it"
            )
        return path, found

    @property
    def origin(self) -> str:
        """The file's address."""
        hub = f"https://huggingface.co/{self.repository}/resolve/{self.revision}"
        return self.url or f"{hub}/{Path(self.name).name}"

    def _download(self) -> Path:
        if self.repository:
            from huggingface_hub import hf_hub_download

            return Path(
                hf_hub_download(self.repository, Path(self.name).name, revision=self.revision)
            )
        path = Path(torch.hub.get_dir()) / "checkpoints" / self.name
        if not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(self.origin, str(path), self.sha256)
        return path


@cache
def _sha256(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


REFERENCE_INCEPTION = Weights(
    "pt_inception-2015-12-05-6726825d.pth",
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
    url="https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
    "pt_inception-2015-12-05-6726825d.pth",
)
TORCHVISION_INCEPTION = Weights(
    "inception_v3.tv_in1k/model.safetensors",
    "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    repository="timm/inception_v3.tv_in1k",
    revision="393d84cc85c467d8fbc0dc81a65c04e87a32572c",
)

_CIFAR = {
    "repository": "google/ddpm-cifar10-32",
    "revision": "267b167dc01f0e4e61923ea244e8b988f84deb80",
}
CIFAR_CONFIG = Weights(
    "ddpm-cifar10-32/config.json",
    "49579448cd5728fb83f14186de12464eee143d2f5dccb11b8e13744d712eae9d",
    **_CIFAR,
)
CIFAR_MODEL = Weights(
    "ddpm-cifar10-32/diffusion_pytorch_model.safetensors",
    "1558dbe3fb093b0857d473e376b711eeda1b186c557be5e85b3a56300cd49f0f",
    **_CIFAR,
)

# We know of no published checksum for these two. Each file's own goes into the stages' keys.
_BIGGAN = "https://s3.amazonaws.com/models.huggingface.co/biggan/biggan-deep-128"
BIGGAN_CONFIG = Weights("biggan-deep-128/config.json", url=f"{_BIGGAN}-config.json")
BIGGAN_MODEL = Weights("biggan-deep-128/pytorch_model.bin", url=f"{_BIGGAN}-pytorch_model.bin")
