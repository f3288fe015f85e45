//! QPACK against the examples of RFC 9204 and RFC 7541, and against ls-qpack.

use std::io::Write;
use std::process::{Command, Stdio};

use margay_shims::qpack::{Feedback, Field, Flaw, Instruction, Line, Prefix, STATIC_TABLE, Source, Table};
use margay_shims::wire::Reader;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

struct Decoder {
    table: Table,
    max_capacity: u64,
}

/// Reads all of the bytes, and checks that what was read is written alike.
fn read_all<T>(
    bytes: &[u8],
    read: impl Fn(&mut Reader) -> Result<T, Flaw>,
    write: impl Fn(&T, &mut Vec<u8>),
) -> Vec<T> {
    let (mut reader, mut again) = (Reader(bytes), Vec::new());
    let items = Vec::from_iter(std::iter::from_fn(|| (!reader.is_empty()).then(|| read(&mut reader).unwrap())));
    items.iter().for_each(|item| write(item, &mut again));
    assert_eq!(hex::encode(again), hex::encode(bytes));
    items
}

impl Decoder {
    fn instruct(&mut self, text: &str) {
        let bytes = hex::decode(text).unwrap();
        let mut reader = Reader(&bytes);
        while !reader.is_empty() {
            assert!(self.table.apply(&Instruction::read(&mut reader).unwrap()));
        }
    }

    /// The Required Insert Count, the Base and the lines.
    fn read(&self, text: &str) -> (u64, u64, Vec<Line>) {
        let bytes = hex::decode(text).unwrap();
        let mut reader = Reader(&bytes);
        let prefix = Prefix::read(&mut reader).unwrap();
        let required = prefix.required(self.table.inserted(), self.max_capacity).unwrap();
        let base = prefix.base(required).unwrap();
        let lines = std::iter::from_fn(|| (!reader.is_empty()).then(|| Line::read(&mut reader, base).unwrap()));
        (required, base, lines.collect())
    }

    fn fields(&self, lines: &[Line]) -> Vec<Field> {
        lines.iter().map(|line| self.table.field_of(line).unwrap()).collect()
    }
}

fn section(prefix: Prefix, base: u64, lines: &[Line]) -> String {
    let mut bytes = Vec::new();
    prefix.write(&mut bytes);
    lines.iter().for_each(|line| line.write(&mut bytes, base));
    hex::encode(bytes)
}

fn field(name: &str, value: &str) -> Field {
    Field { name: name.into(), value: value.into() }
}

#[test]
fn the_exchange_of_appendix_b_is_read_and_written() {
    let mut decoder = Decoder { table: Table::default(), max_capacity: 220 };
    let instruct = |decoder: &mut Decoder, text: &str| {
        read_all(&hex::decode(text).unwrap(), Instruction::read, Instruction::write);
        decoder.instruct(text);
        (decoder.table.inserted(), decoder.table.size())
    };
    let decode = |decoder: &Decoder, text: &str, prefix: (u64, u64), fields: &[Field]| {
        let (required, base, lines) = decoder.read(text);
        assert_eq!(((required, base), &decoder.fields(&lines)[..]), (prefix, fields));
        let encoded_count = Prefix::encode_count(Line::needed(&lines), 220);
        let (sign, delta) = if base < required { (true, required - base - 1) } else { (false, base - required) };
        assert_eq!(section(Prefix { encoded_count, sign, delta }, base, &lines), text);
    };
    let (authority, custom) = (field(":authority", "www.example.com"), field("custom-key", "custom-value"));

    decode(&decoder, "0000510b2f696e6465782e68746d6c", (0, 0), &[field(":path", "/index.html")]);
    assert_eq!(
        instruct(&mut decoder, "3fbd01c00f7777772e6578616d706c652e636f6dc10c2f73616d706c652f70617468"),
        (2, 106)
    );
    decode(&decoder, "03811011", (2, 0), &[authority.clone(), field(":path", "/sample/path")]);
    assert_eq!(instruct(&mut decoder, "4a637573746f6d2d6b65790c637573746f6d2d76616c7565"), (3, 160));
    assert_eq!(instruct(&mut decoder, "02"), (4, 217));
    decode(&decoder, "050080c181", (4, 4), &[authority, field(":path", "/"), custom]);
    assert_eq!(instruct(&mut decoder, "810d637573746f6d2d76616c756532"), (5, 215));

    let entry =
        |index| decoder.table.field_of(&Line { source: Source::Dynamic(index), indexed: true, ..Line::default() });
    assert_eq!((entry(0), entry(4)), (None, Some(field("custom-key", "custom-value2"))));
    let feedback = [Feedback::Acknowledgment(4), Feedback::Increment(1), Feedback::Cancellation(8)];
    assert_eq!(read_all(&[0x84, 0x01, 0x48], Feedback::read, Feedback::write), feedback);
}

#[test]
fn the_prefixes_of_section_4_5_1_are_read() {
    let prefix = |encoded_count| Prefix { encoded_count, sign: true, delta: 2 };
    assert_eq!((prefix(4).required(10, 100), prefix(4).base(9), prefix(4).base(2)), (Some(9), Some(6), None));
    // Past the range; a second way to say zero; and a count more than a table's worth ahead.
    assert_eq!([7, 1, 5].map(|encoded| prefix(encoded).required(0, 100)), [None; 3]);
    assert_eq!((prefix(4).required(0, 100), prefix(1).required(0, 0)), (Some(3), None));
}

fn value_of(text: &str) -> Result<Vec<u8>, Flaw> {
    Line::read(&mut Reader(&hex::decode(format!("50{text}")).unwrap()), 0).map(|line| line.value)
}

#[test]
fn huffman_codes_follow_rfc_7541() {
    assert_eq!(value_of("8cf1e3c2e5f23a6ba0ab90f4ff"), Ok(b"www.example.com".into()));
    assert_eq!(value_of("811f"), Ok(b"a".into()));
    // Padding of zeros, padding of a whole byte, and the end-of-string code.
    assert_eq!(["8118", "821fff", "851fffffffff"].map(value_of), [const { Err(Flaw::Huffman) }; 3]);
    assert_eq!(value_of("821f"), Err(Flaw::Short));
}

#[test]
fn integers_have_up_to_62_bits() {
    let capacity = |text: &str| Instruction::read(&mut Reader(&hex::decode(text).unwrap()));
    // RFC 7541 C.1.2.
    assert_eq!(capacity("3f9a0a"), Ok(Instruction::Capacity(1337)));
    assert_eq!(capacity("3fe0ffffffffffffff3f"), Ok(Instruction::Capacity((1 << 62) - 1)));
    assert_eq!(["3fe1ffffffffffffff3f", "3f80808080808080808002"].map(capacity), [const { Err(Flaw::Oversized) }; 2]);
}

/// Runs `ls_qpack.py`, which answers each line with one.
fn ls_qpack(mode: &str, capacity: u64, input: String) -> Vec<String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ls_qpack.py");
    let mut command = Command::new("aioquic-python");
    command.args([script, mode, &capacity.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

fn spell(fields: &[Field]) -> String {
    Vec::from_iter(fields.iter().map(|field| format!("{}={}", hex::encode(&field.name), hex::encode(&field.value))))
        .join(" ")
}

/// Most come again and again, so that an encoder has reason to insert them.
fn some_field(rng: &mut Xoshiro256PlusPlus) -> Field {
    let (name, value) = *STATIC_TABLE.choose(rng).unwrap();
    let mut familiar = Xoshiro256PlusPlus::seed_from_u64(rng.random_range(0..30));
    let rng = if rng.random_bool(0.7) { &mut familiar } else { rng };
    let text = Vec::from_iter((0..rng.random_range(0..40)).map(|_| match rng.random_range(0..20) {
        0 => rng.random(),
        _ => rng.random_range(b'a'..=b'z'),
    }));
    match rng.random_range(0..4) {
        0 => field(name, value),
        1 => Field { name: name.into(), value: text },
        _ => Field { name: format!("x-{}", rng.random_range(0..9)).into(), value: text },
    }
}

const CAPACITIES: [u64; 4] = [0, 128, 1000, 4096];
const SECTIONS: usize = 1000;

#[test]
#[ignore = "needs pylsqpack, which comes with aioquic"]
fn what_ls_qpack_encodes_is_decoded() {
    for capacity in CAPACITIES {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(capacity);
        let mut some_fields = || Vec::from_iter((0..rng.random_range(1..8)).map(|_| some_field(&mut rng)));
        let lists = Vec::from_iter((0..SECTIONS).map(|_| some_fields()));
        let encoded = ls_qpack("encode", capacity, lists.iter().map(|fields| spell(fields) + "\n").collect());
        assert_eq!(encoded.len(), SECTIONS);

        let mut decoder = Decoder { table: Table::default(), max_capacity: capacity };
        for (fields, line) in lists.iter().zip(encoded) {
            let (instructions, section) = line.split_once(',').unwrap();
            decoder.instruct(instructions);
            assert_eq!(&decoder.fields(&decoder.read(section).2), fields);
        }
        // The count has wrapped, but for the largest table, which takes in all that comes again.
        assert!(capacity == 0 || decoder.table.inserted() > capacity.min(640) / 16, "{}", decoder.table.inserted());
    }
}

/// Every form of instruction and of line, chosen at random.
#[test]
#[ignore = "needs pylsqpack, which comes with aioquic"]
fn ls_qpack_decodes_what_is_encoded() {
    for capacity in CAPACITIES {
        let (mut rng, mut table) = (Xoshiro256PlusPlus::seed_from_u64(capacity), Table::default());
        let (mut input, mut expected) = (String::new(), Vec::new());
        for _ in 0..SECTIONS {
            let (Field { name, value }, newer) = (some_field(&mut rng), rng.random_range(0..4));
            let source = [Source::Literal, Source::Static(rng.random_range(0..99)), Source::Dynamic(newer)];
            let instruction = match rng.random_range(0..10) {
                0 => Instruction::Capacity(rng.random_range(capacity / 2..=capacity)),
                1 | 2 => Instruction::Duplicate(newer),
                _ => Instruction::Insert {
                    source: *source.choose(&mut rng).unwrap(),
                    name,
                    value,
                    huffman: rng.random(),
                },
            };
            let mut instructions = Vec::new();
            if table.apply(&instruction) {
                instruction.write(&mut instructions);
            }

            let mut some_line = || {
                let (Field { name, value }, index) =
                    (some_field(&mut rng), table.inserted().saturating_sub(rng.random_range(1..6)));
                let source = *[Source::Literal, Source::Static(rng.random_range(0..99)), Source::Dynamic(index)]
                    .choose(&mut rng)
                    .unwrap();
                let indexed = source != Source::Literal && rng.random();
                Line { source, indexed, name, value, huffman: rng.random(), never_indexed: rng.random() }
            };
            let lines = std::iter::repeat_with(&mut some_line).filter(|line| table.field_of(line).is_some());
            let lines = Vec::from_iter(lines.take(5));
            let required = Line::needed(&lines);
            let (sign, delta) = (required > 0 && rng.random(), rng.random_range(0..required.clamp(1, 20)));
            let prefix = Prefix { encoded_count: Prefix::encode_count(required, capacity), sign, delta };
            input +=
                &format!("{},{}\n", hex::encode(instructions), section(prefix, prefix.base(required).unwrap(), &lines));
            expected.push(spell(&Vec::from_iter(lines.iter().flat_map(|line| table.field_of(line)))));
        }
        assert_eq!(ls_qpack("decode", capacity, input), expected);
        assert!(capacity == 0 || table.inserted() > capacity / 16);
    }
}
