# docker/build makes the context: margay, experiments/, and micromamba for those that need it.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS margay
COPY margay /usr/local/bin/
# This fails if margay was built for a newer C library than the base has.
RUN ["margay", "--version"]
ENTRYPOINT ["margay"]
CMD ["test"]

FROM ${BASE} AS base
# What the implementation needs to run, and any tools to run it under.
ARG PACKAGES=
RUN [ -z "$PACKAGES" ] || { apt-get update -qq \
    && apt-get install -qq --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*; }

FROM base AS installed
ARG BUILD_PACKAGES=
RUN apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates $BUILD_PACKAGES
COPY bin /usr/local/bin
ARG RUST=
RUN [ -z "$RUST" ] || micromamba create --yes --quiet --prefix /rust --channel conda-forge "rust>=$RUST"
COPY experiments /experiments
ARG NAME
RUN PATH=$PATH:/rust/bin XDG_CACHE_HOME=/opt /experiments/install "$NAME" && rm -rf /opt/margay/build

FROM base AS implementation
COPY --from=installed /opt/margay /opt/margay
COPY --from=margay /usr/local/bin/margay /usr/local/bin/
ENV PATH=/opt/margay/bin:$PATH
ENTRYPOINT ["margay"]
