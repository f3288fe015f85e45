//! Writes a program that feeds an exported crate with events, from nothing but the declarations in that crate.

use margay_models::export::File;

/// For each machine, whether each variable is a bare value, which cannot be absent.
pub type Bare = Vec<Vec<bool>>;

pub fn program(files: &[File]) -> (File, Bare) {
    let text = |name: &str| &*files.iter().find(|file| file.name == name).unwrap().text;
    let package = text("Cargo.toml").lines().find_map(|line| line.strip_prefix("name = ")).unwrap().trim_matches('"');
    let mut main = format!("use {package} as model;\n{}", include_str!("driver.rs.in"));

    for (name, variants) in declarations(text("src/types.rs"), "enum").into_iter().filter(|(name, _)| *name != "Error")
    {
        let all: String = variants.iter().map(|variant| format!("Self::{variant}, ")).collect();
        main += &format!(
            "impl Value for model::types::{name} {{
                fn read(input: &mut Input) -> Self {{ [{all}][u64::read(input) as usize] }}
                fn write(&self, _: &Input, out: &mut Vec<u64>) {{ out.push(*self as u64) }}
            }}\n"
        );
    }

    main += "fn read_event(input: &mut Input) -> Event { match u64::read(input) {\n";
    for (position, (name, fields)) in declarations(text("src/events.rs"), "struct").into_iter().enumerate() {
        let fields: String = fields.iter().map(|field| format!("{}: Value::read(input), ", split(field).0)).collect();
        main += &format!("{position} => Event::{name}(model::events::{name} {{ {fields} }}),\n");
    }
    main += "_ => unreachable!() } }\n";

    let mut bare = Bare::new();
    main += "fn show(connection: &Connection, input: &Input) -> Vec<Vec<Vec<u64>>> { vec![\n";
    for machine in &declarations(text("src/connection.rs"), "struct")[0].1 {
        let machine = split(machine).0;
        let variables = declarations(text(&format!("src/machines/{machine}.rs")), "struct").remove(0).1;
        main.extend(
            variables.iter().map(|variable| format!("connection.{machine}.{}.rows(input),\n", split(variable).0)),
        );
        bare.push(variables.iter().map(|variable| !split(variable).1.contains('<')).collect());
    }
    (File { name: "src/main.rs".into(), text: main + "] }\n" }, bare)
}

/// Each public item of a kind, with its members.
fn declarations<'t>(source: &'t str, keyword: &str) -> Vec<(&'t str, Vec<&'t str>)> {
    let head = format!("\npub {keyword} ");
    let items = source.match_indices(&head).map(|(at, _)| {
        let (name, rest) = source[at + head.len()..].split_once(" {").unwrap();
        let lines = rest.lines().map(str::trim).take_while(|line| *line != "}");
        (name, lines.filter(|line| !line.starts_with("//")).filter_map(|line| line.strip_suffix(',')).collect())
    });
    items.collect()
}

fn split(field: &str) -> (&str, &str) {
    field.trim_start_matches("pub ").split_once(": ").unwrap()
}
