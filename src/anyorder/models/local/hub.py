"""Asking the Hugging Face hub once whether it has a model. Left to itself, it retries for minutes."""

from pathlib import Path

import huggingface_hub as hf
from huggingface_hub import constants, errors

from anyorder.errors import ModelError, warn

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"


def _failure(name: str, error: Exception) -> ModelError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        return ModelError(f"{name} is gated.", "accept its terms on its page, and run `hf auth login`.")
    if isinstance(error, errors.EntryNotFoundError):
        return ModelError(
            f"{name} has no {CONFIG} or {ADAPTER_CONFIG}, so it is no transformers model or PEFT adapter.",
            "run a GGUF file through llamacpp: or ollama:.",
        )
    if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
        return ModelError(
            f"{name} is no folder, and the Hugging Face hub has no such model.",
            "check the spelling (ORG/NAME). A private one needs `hf auth login`, and one behind a server "
            "a prefix such as openai: or ollama:.",
        )
    why = status or type(error).__name__
    return ModelError(
        f"{name} is not on this machine, and {constants.ENDPOINT} cannot be reached ({why}).",
        "check the network and HF_HUB_OFFLINE, or give the folder of a copy.",
    )


def downloaded_folder(name: str) -> Path | None:
    """Where an earlier download lies. The hub's cache names that folder after the commit."""
    paths = (hf.try_to_load_from_cache(name, config) for config in (CONFIG, ADAPTER_CONFIG))
    return next((Path(path).parent for path in paths if isinstance(path, str)), None)


def _ask_for_config(name: str) -> None:
    try:
        hf.get_hf_file_metadata(hf.hf_hub_url(name, CONFIG), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except errors.EntryNotFoundError:
        hf.get_hf_file_metadata(hf.hf_hub_url(name, ADAPTER_CONFIG), timeout=constants.HF_HUB_ETAG_TIMEOUT)


def locate(name: str) -> str:
    """What to give transformers: a folder, or the id if the hub answers for it."""
    if Path(name).is_dir():
        return name
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ModelError(f"There is no folder {name}.", "give a model's folder or its Hugging Face id.")
    try:
        _ask_for_config(name)
    except Exception as error:  # its HTTP library differs from version to version
        folder = None if isinstance(error, errors.HFValidationError) else downloaded_folder(name)
        if folder is None:
            raise _failure(name, error) from error
        if not constants.HF_HUB_OFFLINE:
            warn(f"The hub did not answer for {name}, so the copy on this machine is used.")
        return str(folder)
    return name


def fetch(source: str, filename: str) -> Path | None:
    """A file of what `locate` returned, or None if it has no such file."""
    if Path(source).is_dir():
        return path if (path := Path(source, filename)).is_file() else None
    try:
        return Path(hf.hf_hub_download(source, filename))
    except errors.EntryNotFoundError:
        return None


def has_file(source: str, filename: str) -> bool:
    if Path(source).is_dir():
        return Path(source, filename).is_file()
    try:
        return hf.file_exists(source, filename)
    except errors.HfHubHTTPError as error:
        if error.response.status_code == 404:  # a mirror's lacks the header that the hub's library looks for
            return False
        raise
