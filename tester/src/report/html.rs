//! A page that needs no other file, and in which every value is plain text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value, context, escape_formatter};
use ring::digest::{SHA256, digest};
use serde::Serialize;

use super::{is_plain, printable};

const FRAME: &str = include_str!("templates/frame.html");
const STYLE: &str = include_str!("templates/style.css");
const SCRIPT: &str = include_str!("templates/filter.js");

/// The body is a template, which sees `content` as `page`.
pub fn render(title: &str, body: &str, content: impl Serialize) -> String {
    let mut templates = Environment::empty();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().unwrap_or_default());
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() && !text.chars().all(is_plain) => {
            escape_formatter(out, state, &printable(text).into())
        }
        _ => escape_formatter(out, state, value),
    });
    // The policy admits this style and this script, and nothing else.
    let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
    let policy = format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; style-src {}; script-src {}",
        hash(STYLE),
        hash(SCRIPT)
    );
    let [policy, style, script] = [&policy, STYLE, SCRIPT].map(|text| Value::from_safe_string(text.into()));
    let values = context! { title, policy, style, script, page => Value::from(Serde(content)) };
    let rendered = templates.add_template("body", body).and_then(|()| templates.render_str(FRAME, values));
    rendered.expect("the built-in templates are sound")
}
