FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/tidegate /tidegate

# Helm 4.2 needs Go 1.26, and this image downloads no newer toolchain.
FROM golang:1.26-bookworm AS tools
RUN CGO_ENABLED=0 go install sigs.k8s.io/kustomize/kustomize/v5@v5.8.1 \
    && CGO_ENABLED=0 go install helm.sh/helm/v4/cmd/helm@v4.2.0

# The controller runs git, Helm and Kustomize. Time zone rules are in the binary.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/*
COPY --from=tools /go/bin/helm /go/bin/kustomize /usr/local/bin/
COPY --from=build /tidegate /usr/local/bin/tidegate
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tidegate"]
