"""A backbone's ImageNet weights, from the Hugging Face Hub through its usual cache."""

from pathlib import Path

from ...search_spaces.errors import InputError
from .backbones import hub_repository

FILE = "model.safetensors"


def address_of(backbone: str) -> str:
    return f"https://huggingface.co/{hub_repository(backbone)}/resolve/main/{FILE}"


def cached(backbone: str) -> Path | None:
    """This contacts no host, and a file that is there is never replaced by a newer one."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(hub_repository(backbone), FILE)
    return Path(found) if isinstance(found, str) else None


def download(backbone: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(hub_repository(backbone), FILE))
    except Exception as error:  # Its errors, and those of its HTTP client, share no base class.
        raise InputError(
            f"Cannot download the weights of {backbone} ({type(error).__name__}). Fetch "
            f"{address_of(backbone)} on another machine, and name that file with --weights. Or "
            "choose a base that starts from scratch, such as yolo11n."
        ) from None
