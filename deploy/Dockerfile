# One image with streamer, worker and writer. From the checkout:
#
#   docker build -f deploy/Dockerfile -t towline .

FROM golang:1.26.4-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags='-s -w' -o /out/bin/ ./cmd/streamer ./cmd/worker ./cmd/writer
RUN mkdir -p /out/share && seq -f 'line %.0f of the sample' 200000 >/out/share/sample.txt

# Debian, since --exec needs a shell and --python an interpreter.
FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates tzdata python3 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/
USER 10001:10001
ENV HOME=/tmp
WORKDIR /tmp
CMD ["streamer", "--help"]
