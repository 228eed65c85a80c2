# The image of `cargo xtask image`, for those who have a Docker engine and no Rust toolchain:
#   docker buildx build --platform linux/arm64 --tag localhost/rsedge:0.1.0 --output type=docker,dest=rsedge.tar .

# Cross-compiles, which is far faster than emulating the target.
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG BUILDARCH
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      case "$TARGETARCH" in amd64) processor=x86_64 ;; arm64) processor=aarch64 ;; *) exit 1 ;; esac \
      && rustup target add "$processor-unknown-linux-gnu" \
      && apt-get update \
      && apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH" \
      && rm -rf /var/lib/apt/lists/*; \
    fi
WORKDIR /source
COPY . .
RUN cargo xtask image --arch "$TARGETARCH" --root-only --output /root.tar \
    && mkdir /image \
    && tar --extract --xattrs --xattrs-include=security.capability --file /root.tar --directory /image

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV PATH=/
EXPOSE 8000 8443 9180
ENTRYPOINT ["/rsedge"]
CMD ["run"]
