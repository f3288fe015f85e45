description: the nginx web server (h3 and hq-interop)
server:
  install: apt install nginx on Debian 13, or run experiments/install nginx in margay's source
  variants: [plain, retry]
  # nginx reads no variables in its configuration, so that is filled in here.
  command: [sh, -c, 'printf %s "$CONFIGURATION" >"$0/nginx.conf" && exec nginx -e stderr -p "$0" -c nginx.conf', "{{scratch}}"]
  environment:
    # Debian puts it outside an ordinary user's path.
    PATH: "{{path}}:/usr/sbin"
    CONFIGURATION: |
      daemon off;
      # With no master to replace a worker, a crash shows.
      master_process off;
      pid nginx.pid;
      error_log stderr;
      events {
        # Each stream counts as one.
        worker_connections 16384;
      }
      http {
        access_log off;
        client_body_temp_path temporary;
        fastcgi_temp_path temporary;
        proxy_temp_path temporary;
        scgi_temp_path temporary;
        uwsgi_temp_path temporary;
        server {
          listen {{host}}:{{port}} quic;
          http3_hq on;
          quic_retry {{'on' if variant == 'retry' else 'off'}};
          # Tokens and stateless resets outlive a restart.
          quic_host_key "{{key}}";
          ssl_certificate "{{cert}}";
          ssl_certificate_key "{{key}}";
          ssl_protocols TLSv1.3;
          root "{{www}}";
          try_files /index.html =404;
        }
      }
