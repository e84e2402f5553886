# Build from the repository's root: docker build -f deploy/Dockerfile -t skein .
FROM node:22-trixie-slim AS web
WORKDIR /src/services/gateway/web
COPY services/gateway/web/package.json services/gateway/web/package-lock.json ./
RUN npm ci --no-audit --no-fund
COPY services/gateway/web ./
RUN npm run build

FROM golang:1.26-trixie AS binary
WORKDIR /src
COPY . .
COPY --from=web /src/services/gateway/web/dist services/gateway/web/dist
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /skein ./cmd/skein

# Agents' commands run in this image, so add your project's tools to it.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash bubblewrap ca-certificates git \
    && rm -rf /var/lib/apt/lists/*
# Those of the workspace's owner, or agents cannot write to it.
ARG UID=1000
ARG GID=1000
RUN groupadd --non-unique --gid "$GID" skein \
    && useradd --non-unique --no-log-init --create-home --shell /bin/bash --uid "$UID" --gid "$GID" skein \
    && install -d -o skein -g skein /workspace
COPY --from=binary /skein /usr/local/bin/skein
COPY deploy/skein-ci /usr/local/bin/skein-ci
USER $UID:$GID
ENV HOME=/home/skein SKEIN_HOST=0.0.0.0
WORKDIR /workspace
EXPOSE 4170
HEALTHCHECK CMD ["skein", "serve", "--check"]
ENTRYPOINT ["skein"]
CMD ["serve"]
