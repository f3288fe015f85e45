description: a small file server on aioquic (h3 and hq-interop)
install: pip install aioquic
server:
  command: [python3, "{{here}}/aioquic_server.py", "{{host}}", "{{port}}", "{{cert}}", "{{key}}", "{{www}}"]
