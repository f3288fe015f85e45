# yaml-language-server: $schema=../experiment.schema.json
# As PANTHER's users write it. Needs `experiments/install picoquic`.
tests:
  - name: picoquic streams
    network_environment:
      type: localhost_single_container
    services:
      picoquic_server:
        implementation:
          name: picoquic
          type: iut
        protocol:
          name: quic
          version: rfc9000
          role: server
      ivy_client:
        implementation:
          name: panther_ivy
          type: testers
          test: quic_server_test_stream
        protocol:
          name: quic
          version: rfc9000
          role: client
          target: picoquic_server
    steps:
      wait: 60
