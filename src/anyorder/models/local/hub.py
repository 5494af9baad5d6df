"""Asking the Hugging Face hub once whether it has a model. Left to itself, it retries for minutes."""

from pathlib import Path

from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

from anyorder.errors import ModelError, warn

_CONFIG = "config.json"


def _failure(name: str, error: Exception) -> ModelError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        return ModelError(f"{name} is gated.", "accept its terms on its page, and run `hf auth login`.")
    if isinstance(error, errors.EntryNotFoundError):
        return ModelError(
            f"{name} has no {_CONFIG}, so is no whole transformers model.",
            "merge an adapter into its base, or run a GGUF file through llamacpp: or ollama:.",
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


def must_stay_local(name: str) -> bool:
    """True for a folder, and for an earlier download where the hub does not answer."""
    if Path(name).is_dir():
        return True
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ModelError(f"There is no folder {name}.", "give a model's folder or its Hugging Face id.")
    try:
        get_hf_file_metadata(hf_hub_url(name, _CONFIG), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # its HTTP library differs from version to version
        invalid = isinstance(error, errors.HFValidationError)
        if invalid or not isinstance(try_to_load_from_cache(name, _CONFIG), str):
            raise _failure(name, error) from error
        if not constants.HF_HUB_OFFLINE:
            warn(f"The hub did not answer for {name}, so the copy on this machine is used.")
        return True
    return False
