description: picoquic, through the aiopquic binding (h3 and hq-interop)
server:
  install: run experiments/install picoquic in margay's source
  variants: [plain, retry]
  command: [picoquic-python, -B, "{{here}}/picoquic_server.py", "{{port}}", "{{cert}}", "{{key}}", "{{www}}", "{{variant}}"]
  environment: {MARGAY_HOST: "{{host}}"}
