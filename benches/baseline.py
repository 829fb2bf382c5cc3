"""The same job as a careful Python service would do it, on one gRPC channel: baseline.py HTTP_PORT GRPC_PORT"""

# This comes first, because it must limit BLAS's threads before NumPy starts them.
import python_steps  # isort: skip

import sys
import uuid
from typing import Any

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool

app = FastAPI()
client = python_steps.connect(sys.argv[2])


def segment(file: bytes, model: str, with_overlay: bool) -> dict[str, Any]:
    picture = np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR))
    report = python_steps.segment(client, model, picture, is_bgr=True, with_overlay=with_overlay)
    if with_overlay:
        cv2.imwrite(f"{uuid.uuid4().hex}.png", picture)
    return report


@app.post("/inference")
async def inference(request: Request, model: str, overlay: str = "file") -> dict[str, Any]:
    return await run_in_threadpool(segment, await request.body(), model, overlay != "none")


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
