# The packages hold programs and manuals only: `locksql setup` asks before it creates an account.
name: locksql
version: ${VERSION}
arch: ${ARCH}
section: database
maintainer: The locksql project
license: Apache-2.0
description: SQL firewall between an AI agent and a database
contents:
  - {src: "dist/linux_${ARCH}/locksql", dst: /usr/bin/locksql, expand: true}
  - {src: "dist/linux_${ARCH}/lox", dst: /usr/bin/lox, expand: true}
  - {src: dist/common/man/*, dst: /usr/share/man/man1/}
  - {src: dist/common/docs/*.md, dst: /usr/share/doc/locksql/}
  - {src: packaging/lox.service, dst: /usr/lib/systemd/system/lox.service}
  - {src: LICENSE, dst: /usr/share/doc/locksql/copyright}
  - {src: dist/common/completions/locksql.bash, dst: /usr/share/bash-completion/completions/locksql}
  - {src: dist/common/completions/lox.bash, dst: /usr/share/bash-completion/completions/lox}
  - {src: dist/common/completions/*.fish, dst: /usr/share/fish/vendor_completions.d/}
  - {src: dist/common/completions/locksql.zsh, dst: /usr/share/zsh/vendor-completions/_locksql, packager: deb}
  - {src: dist/common/completions/lox.zsh, dst: /usr/share/zsh/vendor-completions/_lox, packager: deb}
  - {src: dist/common/completions/locksql.zsh, dst: /usr/share/zsh/site-functions/_locksql, packager: rpm}
  - {src: dist/common/completions/lox.zsh, dst: /usr/share/zsh/site-functions/_lox, packager: rpm}
  - {src: dist/common/completions/locksql.zsh, dst: /usr/share/zsh/site-functions/_locksql, packager: apk}
  - {src: dist/common/completions/lox.zsh, dst: /usr/share/zsh/site-functions/_lox, packager: apk}
# `locksql install` calls useradd, groupadd and gpasswd.
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}
  apk: {depends: [shadow]}
