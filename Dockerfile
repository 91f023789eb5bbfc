FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin offcut && cp target/release/offcut /offcut

FROM debian:trixie-slim
# The certificates are for cloud storage, and curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home offcut
COPY --from=build /offcut /usr/local/bin/offcut
USER 10001
WORKDIR /home/offcut
ENTRYPOINT ["offcut"]
CMD ["--help"]
