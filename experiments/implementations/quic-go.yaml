description: quic-go, inside the Caddy web server (h3)
server:
  install: micromamba install -c conda-forge caddy, or see https://caddyserver.com/docs/install
  command: [caddy, run, --adapter, caddyfile, --config, "{{here}}/quic-go.caddyfile"]
  environment:
    HOST: "{{host}}"
    PORT: "{{port}}"
    CERT: "{{cert}}"
    KEY: "{{key}}"
    WWW: "{{www}}"
    # Keeps Caddy's own files out of the user's home.
    XDG_DATA_HOME: "{{scratch}}"
    XDG_CONFIG_HOME: "{{scratch}}"
