# docs/install.md describes the targets: light (the small install), cpu (every model) and gpu.

FROM python:3.12-slim-bookworm AS with-compiler
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

FROM with-compiler AS build-light
COPY . /opt/kitten-speech
RUN UV_NO_CACHE=1 PIP_NO_CACHE_DIR=1 /opt/kitten-speech/setup.sh --light /opt/kitten-speech/.venv

FROM with-compiler AS build-full
COPY . /opt/kitten-speech
RUN UV_NO_CACHE=1 PIP_NO_CACHE_DIR=1 /opt/kitten-speech/setup.sh /opt/kitten-speech/.venv

FROM python:3.12-slim-bookworm AS runtime
RUN useradd --uid 1000 --create-home --home-dir /data speech
ENV PATH=/opt/kitten-speech/.venv/bin:$PATH \
    XDG_CACHE_HOME=/data/cache \
    XDG_DATA_HOME=/data/share \
    KITTEN_SPEECH_HOST=0.0.0.0
USER speech
WORKDIR /data
VOLUME /data
EXPOSE 8190
# The first start downloads a model before it answers.
HEALTHCHECK --start-period=15m CMD ["python", "-c", "import os, urllib.request as web; web.urlopen('http://127.0.0.1:%s/health' % os.environ.get('KITTEN_SPEECH_PORT', 8190))"]
ENTRYPOINT ["kitten-speech"]
CMD ["serve"]

FROM runtime AS light
COPY --from=build-light /opt/kitten-speech /opt/kitten-speech

# Triton compiles the GPU decodes on first use, and needs a compiler for that. CUDA comes with torch.
FROM runtime AS gpu
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc g++ libc6-dev \
    && rm -rf /var/lib/apt/lists/*
USER speech
COPY --from=build-full /opt/kitten-speech /opt/kitten-speech

FROM runtime AS cpu
COPY --from=build-full /opt/kitten-speech /opt/kitten-speech
