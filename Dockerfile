FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package tenure

# The controller runs no other program, so the image needs only libc and the root certificates.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/tenure /usr/local/bin/tenure
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tenure"]
CMD ["controller", "--listen=0.0.0.0:8080"]
