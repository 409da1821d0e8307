# From the project's root: docker build --file deploy/image/Dockerfile --tag expert-pool .
FROM python:3.11-slim AS base
# Kernels are cached for one kind of CPU. Left to numba, that would be the builder's, and other machines
# would compile them again. x86-64-v3 is faster, where every machine has AVX2.
ARG CPU=generic
ENV PATH=/opt/expert-pool/bin:$PATH NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""

FROM base AS build
COPY . /source
RUN python -m venv --without-pip /opt/expert-pool \
    && pip --python /opt/expert-pool/bin/python install --no-cache-dir /source
RUN NUMBA_CACHE_DIR=/opt/expert-pool/kernels sh /source/deploy/image/compile-kernels.sh \
    && chmod -R a+rX /opt/expert-pool

FROM base
COPY --from=build /opt/expert-pool /opt/expert-pool
RUN useradd --uid 10001 --no-create-home expert-pool && install -d -o 10001 -g 10001 /state
ENV NUMBA_CACHE_DIR=/tmp/kernels EXPERT_POOL_STATE=/state EXPERT_POOL_METRICS=0.0.0.0:9783
USER 10001
VOLUME /state
EXPOSE 9783
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9783/readyz')"]
# Numba reads no cache that it cannot write to, and the root file system may be read-only.
ENTRYPOINT ["sh", "-c", "cp -RT /opt/expert-pool/kernels \"$NUMBA_CACHE_DIR\" && exec expert-pool \"$@\"", "expert-pool"]
CMD ["run"]
