# From the repository root:
#   docker build -f docker/Dockerfile -t mckgc:cpu .
#   docker build -f docker/Dockerfile -t mckgc:gpu --build-arg HARDWARE=gpu .
ARG HARDWARE=cpu

FROM python:3.11-slim-bookworm AS cpu
ENV TORCH_BUILD=cpu FAISS_EXTRA=faiss-cpu

# faiss-gpu needs CUDA 12 and the default torch is built for CUDA 13, so torch comes from PyTorch's
# CUDA 12 builds. The two then share one set of libraries.
FROM nvidia/cuda:12.6.3-runtime-ubuntu24.04 AS gpu
ENV TORCH_BUILD=cu126 FAISS_EXTRA=faiss-gpu
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM ${HARDWARE} AS installed
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
# torch has a layer of its own, so that a change to the source does not download it again.
COPY constraints.txt ./
RUN python3 -m venv /opt/mckgc \
    && /opt/mckgc/bin/pip install "$(grep '^torch==' constraints.txt)" \
       --index-url "https://download.pytorch.org/whl/${TORCH_BUILD}"
COPY . ./
RUN /opt/mckgc/bin/pip install --constraint constraints.txt ".[${FAISS_EXTRA}]"

FROM ${HARDWARE}
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /cache mckgc \
    && install --directory --owner mckgc --group mckgc /bundles /cache
COPY --from=installed /opt/mckgc /opt/mckgc
# The graph to train on, until another is mounted over it.
COPY cli/demo_graph /graph
COPY docker/healthcheck.py /opt/healthcheck.py

# Nothing is written outside /bundles, /cache and /tmp, so the rest can be read-only.
ENV PATH=/opt/mckgc/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/cache/huggingface \
    NUMBA_CACHE_DIR=/cache/numba \
    MCKGC_CACHE_DIR=/cache/mckgc \
    MCKGC_BUNDLE=/bundles/current \
    MCKGC_HOST=0.0.0.0 \
    MCKGC_PORT=8000
USER 10001:10001
WORKDIR /bundles
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["mckgc"]
CMD ["serve"]
