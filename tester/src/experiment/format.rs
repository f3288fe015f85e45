//! The shape of an experiment file. The comments on the fields are those of the published schema.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use margay_models::Side;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;

use super::scalars::{BitRate, Command, Fraction, Milliseconds, Seconds, Several, Text, Variables, words};

/// The JSON Schema of an experiment file.
pub fn schema() -> serde_json::Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<Experiment>().to_value()
}

/// An experiment for `margay run`: a list of `tests`, or the keys of one test.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with `tests` or `services`")]
pub(super) struct Experiment {
    pub tests: Option<Vec<Test>>,
    pub paths: Option<Paths>,
    pub fast_fail: Option<FastFail>,
    // It is read by itself, since serde loses the path of a mistake in a flattened field.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    _test: Test,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Paths {
    /// Where each run gets its folder, unless --out is given.
    pub output_dir: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct FastFail {
    /// Stop after the first test that fails.
    pub enabled: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Test {
    pub name: Option<Text>,
    pub description: Option<Text>,
    /// How often to run it, each time with the next seed.
    pub iterations: Option<NonZeroU16>,
    /// The most seconds that it may take.
    pub timeout: Option<Seconds>,
    /// Whether a failure of this test stops the run.
    pub fast_fail_enabled: Option<bool>,
    pub network_environment: Option<NetworkEnvironment>,
    /// Tools to run the implementations under. The test runs once for each.
    #[serde(default)]
    #[schemars(with = "Option<Several<Execution>>")]
    pub execution_environment: Several<Execution>,
    #[serde(default)]
    #[schemars(with = "Option<Several<Step>>")]
    pub steps: Several<Step>,
    pub assertions: Option<Vec<Assertion>>,
    pub matrix: Option<Matrix>,
    pub services: Option<BTreeMap<String, Service>>,
}

words!(pub(super) Network {
    Localhost = "localhost" | "localhost_single_container",
    Compose = "docker_compose",
    Shadow = "shadow_ns",
});

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with `type`")]
pub(super) struct NetworkEnvironment {
    #[serde(rename = "type")]
    pub kind: Option<Network>,
    pub network: Option<Link>,
    /// Bits a second, as in 100Mbit.
    pub bandwidth: Option<BitRate>,
    pub general: Option<General>,
}

/// What margay's own link does to datagrams, each way.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Link {
    pub name: Option<Text>,
    /// Milliseconds.
    pub latency: Option<Milliseconds>,
    /// Milliseconds.
    pub jitter: Option<Milliseconds>,
    /// A fraction.
    pub packet_loss: Option<Fraction>,
    /// Bits a second, as in 100Mbit.
    pub bandwidth: Option<BitRate>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct General {
    /// The most seconds that the test may take.
    pub stop_time: Option<Seconds>,
}

words!(pub(super) ExecutionKind {
    Strace = "strace",
    Gdb = "gdb",
    Memcheck = "memcheck",
    Helgrind = "helgrind",
    GperfCpu = "gperf_cpu",
    GperfHeap = "gperf_heap",
    Iterations = "iterations",
});

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with `type`")]
pub(super) struct Execution {
    #[serde(rename = "type")]
    pub kind: ExecutionKind,
    /// For the type `iterations`.
    pub iterations: Option<NonZeroU16>,
    pub plugin_config: Option<ExecutionOptions>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct ExecutionOptions {
    pub iterations: Option<NonZeroU16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Step {
    /// The most seconds to wait for the test, which ends when it is done.
    pub wait: Option<Seconds>,
    /// Runs before the test, or after it if a `wait` came before.
    pub command: Option<Command>,
    pub pre_commands: Option<Vec<Command>>,
    pub post_commands: Option<Vec<Command>>,
}

words!(pub(super) AssertionKind { ServiceResponsive = "service_responsive", });

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with `type`")]
pub(super) struct Assertion {
    #[serde(rename = "type")]
    pub kind: AssertionKind,
    pub service: Text,
    /// margay cannot check this, so the test is at best incomplete.
    pub endpoint: Option<Text>,
    /// margay cannot check this, so the test is at best incomplete.
    pub expected_status: Option<Text>,
}

/// The test runs for each implementation on each link.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Matrix {
    /// Each takes the place of the implementation under test, or of the server of a pair.
    pub implementations: Option<Vec<Text>>,
    pub links: Option<Vec<Link>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Service {
    /// `target` may use this as well as the service's key.
    pub name: Option<Text>,
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    pub role: Option<Role>,
    pub target: Option<Text>,
    pub implementation: Option<Implementation>,
    pub protocol: Option<Protocol>,
    /// The most seconds that the test may take.
    pub timeout: Option<Seconds>,
    /// Published on loopback, unless an entry names an address. A server listens on the last number of the first.
    pub ports: Option<Vec<Text>>,
    /// Variables for the program, taken exactly as written.
    pub environment: Option<Variables>,
    /// The program and its arguments, in place of those that margay knows.
    pub command_override: Option<Command>,
    /// For docker_compose: the image, in place of margay's own for the implementation.
    pub image: Option<Text>,
    /// For docker_compose: entries such as ./www:/srv/www:ro.
    pub volumes: Option<Vec<Text>>,
    /// For docker_compose: `root`, for an image that cannot run as the one who runs margay.
    pub user: Option<User>,
    pub plugin_config: Option<Greeting>,
    pub config: Option<Config>,
}

words!(pub(super) Kind { Iut = "iut", Tester = "tester" | "testers", });
words!(pub(super) User { Root = "root", });
words!(pub(super) Role { Client = "client" | "initiator", Server = "server" | "responder", Tester = "tester", });
words!(pub(super) ProtocolName { Quic = "quic", Minip = "minip", });

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with `name`")]
pub(super) struct Implementation {
    /// A known implementation, perhaps with `:variant`; or the YAML file that describes one; or `panther_ivy`.
    pub name: Option<Text>,
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// For the tester: the name of a Panther-Ivy test, or a pattern of margay's cases.
    pub test: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Protocol {
    pub name: Option<ProtocolName>,
    /// `rfc9000`, or a variant of ping_pong.
    pub version: Option<Text>,
    pub role: Option<Role>,
    /// The service that this one speaks to.
    pub target: Option<Text>,
}

/// What the tester says to its peer.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Greeting {
    /// The application protocols to offer, with commas between them.
    pub alpn: Option<Text>,
    pub sni: Option<Text>,
    /// The path to request.
    pub path: Option<Text>,
}

/// For the tester.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "a map")]
pub(super) struct Config {
    /// A .vsm file or a folder of them. `quic_model.ivy` stands for the built-in model.
    pub model_file: Option<Text>,
    /// The steps in each random walk.
    pub test_depth: Option<NonZeroU16>,
    /// The most seconds that the test may take.
    pub timeout: Option<Seconds>,
    /// Groups of rules whose cases are to run.
    pub properties: Option<Vec<Text>>,
}

impl Service {
    pub fn implementation_name(&self) -> Option<&str> {
        Some(&self.implementation.as_ref()?.name.as_ref()?.0)
    }

    pub fn test(&self) -> Option<&str> {
        Some(&self.implementation.as_ref()?.test.as_ref()?.0)
    }

    pub fn protocol_name(&self) -> Option<ProtocolName> {
        self.protocol.as_ref()?.name
    }

    pub fn version(&self) -> Option<String> {
        Some(self.protocol.as_ref()?.version.as_ref()?.0.trim().to_lowercase())
    }

    fn any_role(&self) -> Option<Role> {
        self.protocol.as_ref().and_then(|protocol| protocol.role).or(self.role)
    }

    pub fn side(&self) -> Option<Side> {
        match self.any_role()? {
            Role::Client => Some(Side::Client),
            Role::Server => Some(Side::Server),
            Role::Tester => None,
        }
    }

    pub fn any_target(&self) -> Option<&str> {
        let target = self.protocol.as_ref().and_then(|protocol| protocol.target.as_ref()).or(self.target.as_ref());
        Some(&target?.0)
    }

    pub fn is_tester(&self) -> bool {
        self.implementation.as_ref().and_then(|found| found.kind).or(self.kind) == Some(Kind::Tester)
            || self.any_role() == Some(Role::Tester)
            || self.implementation_name().is_some_and(is_margay)
    }
}

/// Whether an implementation's name stands for the tester.
pub(super) fn is_margay(name: &str) -> bool {
    ["panther_ivy", "margay"].iter().any(|ours| name.trim().eq_ignore_ascii_case(ours))
}
