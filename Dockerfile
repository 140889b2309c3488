# The same image as `make image`, for those who build with Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN hack/build

FROM scratch
COPY --from=build /src/dist/bin/cadenza /src/dist/bin/cadenza-shim /src/dist/bin/cadenza-supervisor /
USER 65532:65532
ENTRYPOINT ["/cadenza"]
