# yaml-language-server: $schema=../experiment.schema.json
# margay is the server, and starts the client for each connection.
services:
  client:
    implementation: {name: quinn}
    protocol: {role: client, target: tester}
  tester:
    implementation: {name: margay, test: quic_client_test_max}
