# yaml-language-server: $schema=../experiment.schema.json
# A client in a container: first against margay, then against nginx in another. Needs `docker/build nginx ngtcp2-1.11`.
tests:
  - name: tested
    network_environment: {type: docker_compose}
    services:
      client: &client
        implementation: {name: ngtcp2-1.11}
        protocol: {role: client}
      tester:
        implementation: {name: margay, test: quic_client_test_max}
  - name: paired
    network_environment: {type: docker_compose}
    services:
      client: *client
      server:
        implementation: {name: nginx}
