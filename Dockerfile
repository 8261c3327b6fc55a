FROM docker.io/library/rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs nothing else. With glibc, whose allocator is faster than musl's.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo rustc --locked --release --package fairq --bin fairq -- -C target-feature=+crt-static \
    && cp target/release/fairq /fairq

FROM scratch
LABEL org.opencontainers.image.title="fairq" \
      org.opencontainers.image.description="A Kubernetes scheduler for clusters that teams share" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /LICENSE
COPY --from=build /fairq /fairq
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/fairq"]
CMD ["run", "--listen=0.0.0.0:8080"]
