description: curl 8.14, on OpenSSL's QUIC and nghttp3 (h3)
client:
  install: run experiments/install curl in margay's source, or link Debian 13's curl as curl-8.14
  command:
    - curl-8.14
    # Skips the user's .curlrc, but only as the first argument.
    - --disable
    - --silent
    - --show-error
    - --http3-only
    - --noproxy
    - "*"
    - --cacert
    - "{{ca}}"
    # In place of the system's CAs.
    - --capath
    - "{{scratch}}"
    - "{{url}}"
