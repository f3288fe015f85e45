//! The groups of rules that `properties` can name.

/// Each with the patterns of its cases.
const GROUPS: [(&str, &str); 11] = [
    (
        "connection_establishment",
        "security.parameter.* security.alpn.* security.order.* security.tls_version.* security.authentication.* \
         security.certificate.* frame.handshake_done.* frame.crypto.* packet.retry.* packet.addressing.*",
    ),
    ("packet_encryption", "protection.*"),
    ("flow_control", "frame.flow.* frame.blocked.*"),
    ("stream_management", "frame.stream* frame.final_size.* frame.direction.* frame.unopened.*"),
    (
        "connection_migration",
        "frame.migration.* frame.path.* frame.preferred* frame.connection_id.* frame.retirement.*",
    ),
    ("connection_termination", "frame.clos* frame.draining.* frame.idle_timeout.* datagram.reset_*"),
    (
        "version_negotiation",
        "datagram.version* packet.compatible.* security.version_information.* security.downgrade.*",
    ),
    ("loss_recovery", "frame.ack* frame.loss.* packet.probe_timeout.* packet.deadlock.*"),
    ("congestion_control", "packet.congestion.* datagram.ecn_*"),
    ("early_data", "security.early_* security.replay.*"),
    ("http3", "application.*"),
];

pub fn group_names() -> impl Iterator<Item = &'static str> {
    GROUPS.into_iter().map(|(name, _)| name)
}

/// Some may have cases for one side only.
pub fn group_patterns(name: &str) -> Option<impl Iterator<Item = &'static str> + use<>> {
    let group = GROUPS.into_iter().find(|(known, _)| name.trim().eq_ignore_ascii_case(known));
    group.map(|(_, patterns)| patterns.split_whitespace())
}
