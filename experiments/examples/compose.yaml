# yaml-language-server: $schema=../experiment.schema.json
# Three servers, each in a container. Needs `docker/build margay nginx ngtcp2-1.11`.
name: streams
network_environment: {type: docker_compose}
matrix:
  implementations: [quinn, ngtcp2-1.11, nginx]
services:
  server:
    protocol: {role: server}
  tester:
    implementation: {name: margay, test: quic_server_test_stream}
