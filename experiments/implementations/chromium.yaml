description: Chromium's headless shell, on Google's QUICHE (h3)
client:
  install: run experiments/install chromium in margay's source
  jobs: 8
  command:
    - chromium-headless-shell
    # One process starts fastest, and the sandbox needs either a setuid helper or user namespaces, and refuses root.
    - --single-process
    - --no-zygote
    - --no-sandbox
    - --disable-gpu
    - --disable-software-rasterizer
    - --disable-dev-shm-usage
    - --disable-background-networking
    - --disable-component-update
    - --no-proxy-server
    - "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {{host}}"
    - --enable-quic
    - "--origin-to-force-quic-on={{host}}:{{port}}"
    - "--ignore-certificate-errors-spki-list={{spki}}"
    - "--user-data-dir={{scratch}}/profile"
    - --dump-dom
    - "{{url}}"
  environment:
    MARGAY_HOST: "{{host}}"
    HOME: "{{scratch}}"
    TMPDIR: "{{scratch}}"
