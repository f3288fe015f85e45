# yaml-language-server: $schema=../experiment.schema.json
# Three servers on two links. Needs `experiments/install ngtcp2-1.11 nginx`.
name: streams
matrix:
  implementations: [quinn, ngtcp2-1.11, nginx]
  links:
    - {name: perfect}
    - {name: far, latency: 10, jitter: 1, packet_loss: 0.01, bandwidth: 100Mbit}
services:
  server:
    protocol: {role: server}
  tester:
    implementation: {name: margay, test: quic_server_test_stream}
