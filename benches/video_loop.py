"""A careful Python loop over a 1080p video, with seggate's ffmpeg settings: video_loop.py GRPC_PORT CLIP [RESULT]

It does less than seggate: it tracks nothing, and so needs no masks unless it draws.
"""

# This comes first, because it must limit BLAS's threads before NumPy starts them.
import python_steps  # isort: skip

import fcntl
import io
import json
import subprocess
import sys

import numpy as np

WIDTH, HEIGHT = 1920, 1080
DECODING = "-vf format=rgb24 -fps_mode passthrough -avioflags direct -f rawvideo pipe:1"
ENCODING = (
    f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r 30 -i pipe:0 -vf scale=out_color_matrix=bt709:out_range=tv,"
    "format=yuv420p -c:v libx264 -bf 0 -preset veryfast -crf 23 -movflags +faststart -y"
)


def main() -> None:
    port, clip, *result = sys.argv[1:]
    client = python_steps.connect(port)
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error"]
    decoder = subprocess.Popen([*ffmpeg, "-i", clip, *DECODING.split()], stdout=subprocess.PIPE)
    encoder = subprocess.Popen([*ffmpeg, *ENCODING.split(), *result], stdin=subprocess.PIPE) if result else None
    frames, sink = decoder.stdout, encoder.stdin if encoder else None
    assert isinstance(frames, io.BufferedReader)
    for pipe in filter(None, [frames, sink]):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)

    frame = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    while frames.readinto(frame.data) == frame.nbytes:
        print(json.dumps(python_steps.segment(client, "yolo", frame, is_bgr=False, with_overlay=bool(sink))))
        if sink:
            sink.write(frame.data)
    for process in filter(None, [decoder, encoder]):
        process.communicate()


if __name__ == "__main__":
    main()
