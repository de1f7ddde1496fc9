# Both accounts, and no shell. Run `make build` first, on Linux; after `make dist`,
# --build-arg PROGRAMS=dist/linux_arm64 takes another build. See docs/install.md.
FROM scratch
ARG PROGRAMS=bin
# WORKDIR makes these folders with mode 0755. From Docker 28.1 on, COPY would give them the mode of its files.
WORKDIR /usr/local/bin
WORKDIR /etc
WORKDIR /
COPY --chmod=1777 packaging/image/root/ /
COPY --chmod=0755 ${PROGRAMS}/locksql ${PROGRAMS}/lox /usr/local/bin/
COPY --chmod=0644 packaging/image/passwd packaging/image/group /etc/
RUN ["/usr/local/bin/locksql", "install", "--user", "agent"]
ENV PATH=/usr/local/bin
USER agent
ENTRYPOINT ["locksql"]
