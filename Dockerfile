FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /image/usr/bin/rollcall ./cmd/rollcall \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -o 65532 -g 65532 /image/var/lib/rollcall

FROM scratch
COPY --from=build /image /
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /var/lib/rollcall
# A coordinator refuses this address until it is given a secret.
ENV PATH=/usr/bin ROLLCALL_LISTEN=0.0.0.0:10200
EXPOSE 10200
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["rollcall", "status", "--ready"]
ENTRYPOINT ["rollcall"]
CMD ["coordinator"]
