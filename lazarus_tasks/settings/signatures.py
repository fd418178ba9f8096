"""The shipped signatures, and how the newer ones leave an older configuration as it was."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.settings.base import Names
from lazarus_tasks.settings.policy import Signature


class ShippedSignature(Signature):
    # The tests check these patterns, which spares every process from compiling each as it starts.
    patterns: Names
    only_with: Names = Field(default_factory=list)
    unless: Names = Field(default_factory=list)


class NewerSignature(ShippedSignature):
    """One of config/signatures/, which came with `defaults: 2`.

    It yields to any signature of the user's, which may have been written for the same error.
    """

    in_frames: bool = False


def _without_new_autonomy(signatures: list[Signature], info: ValidationInfo) -> list[Signature]:
    """More errors now get an older type, for which the user may have allowed a remedy."""
    if info.data.get("defaults", 1) >= 2:
        return signatures
    return [
        signature.model_copy(update={"auto_heal_safe": False})
        if isinstance(signature, NewerSignature)
        and signature.type.rank <= ErrorType.JOB_MISSED.rank
        else signature
        for signature in signatures
    ]


Signatures = Annotated[list[Signature], AfterValidator(_without_new_autonomy)]
