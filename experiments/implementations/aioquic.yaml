description: a small file server and a small client on aioquic (h3 and hq-interop)
server:
  install: pip install aioquic, or run experiments/install aioquic in margay's source
  variants: [plain, retry]
  command:
    - sh
    - -c
    # The Python that experiments/install made, or else the user's own.
    - exec "$(command -v aioquic-python || echo python3)" -B "$0" "$@"
    - "{{here}}/aioquic_server.py"
    - "{{host}}"
    - "{{port}}"
    - "{{cert}}"
    - "{{key}}"
    - "{{www}}"
    - "{{variant}}"
client:
  install: pip install aioquic, or run experiments/install aioquic in margay's source
  jobs: 16
  command:
    - sh
    - -c
    - exec "$(command -v aioquic-python || echo python3)" -B "$0" "$@"
    - "{{here}}/aioquic_client.py"
    - "{{host}}"
    - "{{port}}"
    - "{{ca}}"
    - "{{scratch}}"
