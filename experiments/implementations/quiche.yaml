description: a small file server on quiche (h3 and hq-interop)
server:
  install: run experiments/install quiche in margay's source, or cargo install --locked --path experiments/servers/quiche
  variants: [plain, retry]
  command: [quiche-server, "{{host}}", "{{port}}", "{{cert}}", "{{key}}", "{{www}}", "{{variant}}"]
