description: ngtcp2's example server, on GnuTLS (h3)
install: apt install ngtcp2-server
server:
  command: [gtlsserver, --quiet, "--htdocs={{www}}", "{{host}}", "{{port}}", "{{key}}", "{{cert}}"]
  environment:
    # Debian puts it outside an ordinary user's path.
    PATH: "{{path}}:/usr/sbin"
