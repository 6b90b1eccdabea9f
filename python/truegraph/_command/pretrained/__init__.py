"""Models of `transformers`. Nothing else imports that package, and no architecture is named."""

from __future__ import annotations

from ..._errors import UsageError
from ..job import Job
from . import decoder, encoder, encoder_decoder, files


def export(job: Job) -> None:
    request = job.request
    job.announce(f"Loading {request.source}")
    model = files.load_model(request)
    has_two_parts = model.config.is_encoder_decoder and model.can_generate()
    if has_two_parts and not job.is_folder:
        raise UsageError("an encoder-decoder gives three files, so OUT must be a folder")
    if job.is_folder:
        files.save_companions(request, model, job.folder)
    if has_two_parts:
        encoder_decoder.export(job, model)
    elif model.can_generate():
        decoder.export(job, model)
    else:
        encoder.export(job, model)
