description: OpenSSL 3.6's s_client (hq-interop)
client:
  install: run experiments/install openssl in margay's source, or link OpenSSL 3.6's openssl as openssl-3.6
  command:
    - sh
    - -c
    # s_client gives up if the file of -sess_in is missing.
    - if [ -s "$0" ]; then set -- "$@" -sess_in "$0"; fi; exec openssl-3.6 s_client -sess_out "$0" "$@"
    - "{{scratch}}/session"
    - -quic
    - -alpn
    - hq-interop
    - -quiet
    - -CAfile
    - "{{ca}}"
    - -no-CApath
    - -no-CAstore
    - -verify_return_error
    - -verify_ip
    - "{{host}}"
    - -connect
    - "{{host}}:{{port}}"
  # s_client never ends its stream, and may overlook the end of the response until the connection is closed.
  input: "GET /\r\n"
