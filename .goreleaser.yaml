# Run by `make release`, which sets VERSION and STAMP.
version: 2
project_name: rollcall
dist: bin/release

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

before:
  hooks:
    - rm -rf bin/stage
    - mkdir -p bin/stage/completions
    # Only tracked files, since the compose folder may hold somebody's .env.
    - sh -ec 'git ls-files README.md docs | tar -cf - -T - | tar -xf - -C bin/stage'
    - sh -ec 'for shell in bash zsh fish; do CGO_ENABLED=0 go run -trimpath ./cmd/rollcall completion $shell >bin/stage/completions/rollcall.$shell; done'
    - chmod -R u=rwX,go=rX bin/stage

builds:
  - main: ./cmd/rollcall
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w {{ .Env.STAMP }}"]

archives:
  - wrap_in_directory: true
    builds_info: &root {owner: root, group: root}
    files:
      - {src: bin/stage, dst: ., info: *root}

# The package enables and starts nothing, since neither service is configured yet.
nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: rollcall maintainers
    section: net
    description: |-
      worker discovery for Backend.AI's app proxy
      rollcall finds proxy workers in Redis or etcd, keeps their status in the
      database, and reports each change over GraphQL.
    recommends: [ca-certificates]
    scripts:
      postinstall: docs/deploy/deb/postinst
      preremove: docs/deploy/deb/prerm
    contents:
      - {src: bin/stage/docs/deploy/systemd/*.service, dst: /usr/lib/systemd/system/}
      - {src: bin/stage/docs/deploy/systemd/*.toml, dst: /etc/rollcall/, type: config|noreplace, file_info: {mode: 0600}}
      - {src: bin/stage/completions/rollcall.bash, dst: /usr/share/bash-completion/completions/rollcall}
      - {src: bin/stage/completions/rollcall.zsh, dst: /usr/share/zsh/vendor-completions/_rollcall}
      - {src: bin/stage/completions/rollcall.fish, dst: /usr/share/fish/vendor_completions.d/rollcall.fish}
      - {src: bin/stage/README.md, dst: /usr/share/doc/rollcall/README.md}
      - {src: bin/stage/docs, dst: /usr/share/doc/rollcall/docs, type: tree}

changelog:
  disable: true
