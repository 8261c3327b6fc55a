use super::*;

const QUEUE: &str = "apiVersion: fairq.dev/v1alpha1\nkind: Queue\nmetadata: {name: a}\nspec:\n  max:\n    cpu: 0.5\n";

fn queues(bytes: &[u8]) -> Result<Vec<(Name, engine::QueueSpec)>, ManifestError> {
    let source = Source::decode("f".to_owned(), bytes)?;
    parse(&source.name, &source.text)?.iter().map(Document::queue).collect()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let json = serde_json::to_string_pretty(&parse("f", QUEUE).unwrap()[0].value).unwrap();
    for bytes in [
        format!("\u{feff}{}", QUEUE.replace('\n', " # why\r\n")).into_bytes(),
        format!("---\n# nothing\n---\n{QUEUE}  parent:\n---\n").into_bytes(),
        format!("\u{feff}{QUEUE}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        json.replace("  ", "\t").into_bytes(),
        format!(r#"{{"kind": "List", "items": [{json}]}}"#).into_bytes(),
    ] {
        assert_eq!(queues(&bytes).unwrap(), queues(QUEUE.as_bytes()).unwrap());
    }
}

#[test]
fn an_error_has_the_file_the_place_and_the_cause() {
    for (text, start) in [
        (QUEUE.replace("0.5", "lots"), "f:6:5: Queue a: spec.max.cpu: \"lots\" must be a quantity"),
        (format!("{QUEUE}---\n{QUEUE}  wieght: 2"), "f:14:3: Queue a: spec.wieght: unknown field"),
        (format!("{QUEUE}  max: {{}}"), "f:7:3: "),
        ("just words".to_owned(), "f:1:1: a document must be a mapping"),
        ("a: 1\nb: \0".to_owned(), "f:2: this is not UTF-8"),
    ] {
        let error = queues(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn endless_input_and_exploding_aliases_are_refused() {
    let error = read(&["/dev/zero".into()]).unwrap_err();
    assert_eq!(error.cause, "larger than the limit of 32 MiB");
    let levels = (1..12).map(|n| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(9)));
    assert!(parse("f", &format!("kind: A\nk0: &k0 x\n{}", levels.collect::<String>())).is_err());
}
