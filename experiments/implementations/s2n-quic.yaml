description: a small file server on s2n-quic (hq-interop)
server:
  install: run experiments/install s2n-quic in margay's source, or cargo install --locked --path experiments/servers/s2n-quic
  variants: [plain, retry]
  command: [s2n-quic-server, "{{host}}", "{{port}}", "{{cert}}", "{{key}}", "{{www}}", "{{variant}}"]
