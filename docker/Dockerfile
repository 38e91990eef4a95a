# From the repository root:
#   docker build -f docker/Dockerfile -t mckgc:cpu .
#   docker build -f docker/Dockerfile -t mckgc:gpu --build-arg HARDWARE=gpu .
ARG HARDWARE=cpu

FROM python:3.14-slim AS cpu
ENV FAISS_EXTRA=faiss-cpu UV_TORCH_BACKEND=cpu

# torch is PyPI's build, for CUDA 13. faiss-gpu brings its own CUDA 12 libraries, and both load side by side.
FROM nvidia/cuda:13.2.1-runtime-ubuntu24.04 AS gpu
# torch would compile some products with Triton, which needs a C compiler at run time.
ENV FAISS_EXTRA=faiss-gpu TORCH_DISABLE_NATIVE_JIT=1

FROM ${HARDWARE} AS installed
COPY --from=ghcr.io/astral-sh/uv:0.14.0 /uv /usr/local/bin/
# The CUDA image has no Python, so uv fetches one into /opt, from where the last stage copies it.
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_PYTHON_INSTALL_DIR=/opt/python VIRTUAL_ENV=/opt/mckgc
WORKDIR /source
# torch has a layer of its own, so that a change to the source does not download it again.
COPY .python-version constraints.txt ./
RUN mkdir -p /opt/python \
    && uv venv /opt/mckgc \
    && uv pip install --constraints constraints.txt --only-binary :all: torch
COPY . ./
RUN uv pip install --constraints constraints.txt --only-binary :all: --no-binary mckgc ".[${FAISS_EXTRA}]"

FROM ${HARDWARE}
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /cache mckgc \
    && install --directory --owner mckgc --group mckgc /bundles /cache
COPY --from=installed /opt/python /opt/python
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
