FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY jetferry.go ./
COPY cmd cmd
COPY connector connector
COPY internal internal
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/jetferry/jetferry/internal/cli.Version=$VERSION" -o /root/fs/usr/local/bin/ ./cmd/jetferry
# Under the name of a role, jetferry is that role.
RUN for role in discoverer processor rollbacker; do ln -s jetferry /root/fs/usr/local/bin/$role; done
# A volume mounted at /data takes its owner from the image.
RUN mkdir -p /root/own/tmp /root/own/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /root/fs/ /
COPY --from=build --chown=65532:65532 /root/own/ /
ENV PATH=/usr/local/bin
USER 65532:65532
CMD ["jetferry", "--help"]
