# The hub. A runner belongs where the code and its tools are.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/earshot ./cmd/earshot \
    && mkdir -m 700 /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/go/lib/time/zoneinfo.zip /zoneinfo.zip
COPY --from=build /out/earshot /usr/local/bin/earshot
COPY --from=build --chown=65532:65532 /out/data /data
ENV PATH=/usr/local/bin ZONEINFO=/zoneinfo.zip HOME=/data TMPDIR=/data XDG_CONFIG_HOME=/etc \
    EARSHOT_DATA=/data EARSHOT_KEY_STORE=file EARSHOT_LOG=json
USER 65532:65532
VOLUME /data
EXPOSE 7411
ENTRYPOINT ["earshot"]
# This refuses to start until it is given a certificate, or --plain-http.
CMD ["hub", "--listen", ":7411"]
