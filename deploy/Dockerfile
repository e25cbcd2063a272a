# One image with the program, under all four names. From the repository's root:
#   docker build --file deploy/Dockerfile --tag clew:0.1.0 .

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked -p clew \
    && install -D --strip target/release/clew /programs/clew \
    && for service in gateway engine worker; do ln -s clew "/programs/clew-$service"; done

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /programs/ /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 8400
CMD ["clew", "--help"]
