ARG RUST_IMAGE=rust:1.95-trixie
ARG PYTHON_IMAGE=python:3.12-slim-trixie
ARG DEBIAN_IMAGE=debian:trixie-slim
# It needs glibc, libstdc++ and the certificate authorities, and no shell.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13

FROM ${RUST_IMAGE} AS build
WORKDIR /src
# The dependencies alone first, so that their layer outlives changes to the source.
COPY Cargo.toml Cargo.lock ./
COPY crates/engine/Cargo.toml crates/engine/
COPY crates/python/Cargo.toml crates/python/
COPY crates/vision/Cargo.toml crates/vision/
RUN mkdir src benches crates/engine/src crates/python/src crates/vision/src crates/vision/benches \
    && touch src/lib.rs crates/engine/src/lib.rs crates/python/src/lib.rs crates/vision/src/lib.rs \
    && echo 'fn main() {}' | tee src/main.rs benches/floor.rs crates/engine/build.rs crates/vision/benches/stages.rs \
    && cargo build --release --locked
COPY . .
# COPY keeps the files' times, so cargo would take the empty stand-ins' build for a newer one.
RUN touch src/lib.rs src/main.rs crates/*/src/lib.rs crates/engine/build.rs \
    && cargo build --release --locked \
    && strip target/release/seggate \
    && mkdir -p /data/outputs /data/models /data/cache \
    && cp -r inputs /data/

FROM ${PYTHON_IMAGE} AS onnxruntime
COPY scripts/install-onnxruntime /
RUN bash /install-onnxruntime /onnxruntime

FROM ${PYTHON_IMAGE} AS onnxruntime-gpu
COPY scripts/install-onnxruntime /
RUN bash /install-onnxruntime --cuda /onnxruntime

# The Python image is here only as a Debian of the runtime's release.
FROM ${PYTHON_IMAGE} AS libheif
COPY scripts/collect-libheif /
RUN bash /collect-libheif /libheif

# `docker build --target video` adds Debian's ffmpeg, which is under the GPL, and libheif's encoders for `redact`.
FROM ${DEBIAN_IMAGE} AS video
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates ffmpeg \
        libheif1 libheif-plugin-aomenc libheif-plugin-dav1d libheif-plugin-libde265 libheif-plugin-x265 \
    && rm -rf /var/lib/apt/lists
COPY --from=onnxruntime /onnxruntime/ /usr/local/lib/
COPY LICENSE assets/Inter-LICENSE.txt /usr/share/doc/seggate/
COPY --from=build --chown=65532:65532 /data /data
COPY --from=build /src/target/release/seggate /usr/local/bin/
ENV SEGGATE_LISTEN=0.0.0.0:8080 \
    SEGGATE_ONNXRUNTIME=/usr/local/lib/libonnxruntime.so \
    XDG_CACHE_HOME=/data/cache
WORKDIR /data
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/usr/local/bin/seggate", "health"]
ENTRYPOINT ["/usr/local/bin/seggate"]

# `docker build --target gpu` adds CUDA, cuDNN and ONNX Runtime's build for them. `docker run --gpus all` brings the driver.
FROM video AS gpu
COPY --from=onnxruntime-gpu /onnxruntime/ /usr/local/lib/

# The last stage is the default.
FROM ${RUNTIME_IMAGE}
COPY --from=libheif /libheif/ /
COPY --from=onnxruntime /onnxruntime/ /usr/local/lib/
COPY LICENSE assets/Inter-LICENSE.txt /usr/share/doc/seggate/
COPY --from=build --chown=65532:65532 /data /data
COPY --from=build /src/target/release/seggate /usr/local/bin/
ENV SEGGATE_LISTEN=0.0.0.0:8080 \
    SEGGATE_ONNXRUNTIME=/usr/local/lib/libonnxruntime.so \
    XDG_CACHE_HOME=/data/cache
WORKDIR /data
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/usr/local/bin/seggate", "health"]
ENTRYPOINT ["/usr/local/bin/seggate"]
