# yaml-language-server: $schema=../experiment.schema.json
# Needs nothing but margay, which has quinn built in.
services:
  server:
    implementation: {name: quinn}
  tester:
    implementation: {name: margay, test: quic_server_test_stream}
    config: {test_depth: 20}
