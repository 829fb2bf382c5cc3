"""A TorchServe handler that puts text in capitals. It raises for the text `fail`, and answers 500 for `break`."""

from typing import Any


def handle(batch: list[dict[str, Any]] | None, context: Any) -> list[str] | None:
    # TorchServe calls this with no batch when a worker starts.
    return None if batch is None else [reply(request["body"], index, context) for index, request in enumerate(batch)]


def reply(body: str | bytearray, index: int, context: Any) -> str:
    # TorchServe has decoded the body already if its type is text/*.
    text = body if isinstance(body, str) else body.decode()
    if text == "fail":
        raise RuntimeError("asked to fail")
    context.set_response_content_type(index, "text/plain; charset=utf-8")
    if text == "break":
        context.set_response_status(500, "Internal Server Error", index)
        return "asked to break"
    return text.upper()
