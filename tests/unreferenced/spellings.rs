//! Random names in random encodings. `OFFCUT_SEED` chooses another draw.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const PIECES: [&str; 34] = [
    "a", "Z", "7", " ", "  ", "-", "_", ".", "+", "%", "%20", "%41", "&", "&amp;", "#", "?", "'", "\"", "\\",
    "\\n", "(", "]", "<", "*", ";", "\t", "é", "e\u{301}", "ß", "İ", "Я", "写", "ش", "😀",
];

fn each_letter(text: &str, spell: impl Fn(char) -> String) -> String {
    text.chars()
        .map(|letter| if letter.is_ascii_alphanumeric() { letter.into() } else { spell(letter) })
        .collect()
}

const ENCODINGS: [fn(&str) -> String; 11] = [
    |text| format!("see {text}, and more"),
    |text| format!("https://cdn.example.com/media/{}?v=2", utf8_percent_encode(text, NON_ALPHANUMERIC)),
    |text| {
        format!(
            "/resize?src={}&w=1",
            utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%20", "+").replace("%C3", "%c3")
        )
    },
    |text| json!({ "file": text }).to_string(),
    |text| {
        each_letter(text, |letter| {
            letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
        })
    },
    |text| format!("<img src=\"{}\">", quick_xml::escape::escape(text)),
    |text| each_letter(text, |letter| format!("&#{};", u32::from(letter))),
    |text| each_letter(text, |letter| format!("&#x{:X};", u32::from(letter))),
    |text| {
        format!(
            "![]({})",
            each_letter(text, |letter| format!(
                "{}{letter}",
                if letter.is_ascii_punctuation() { "\\" } else { "" }
            ))
        )
    },
    |text| format!("a:1:{{s:4:\"file\";s:{}:\"{text}\";}}", text.len()),
    |text| format!("'{}'", text.replace('\'', "''")),
];

const IN_POSTGRES: [&str; 4] = [
    "INSERT INTO things (words) VALUES (?)",
    "INSERT INTO things (doc) VALUES (jsonb_build_object('a', ?::text))",
    "INSERT INTO things (list) VALUES (ARRAY['x', ?::text])",
    "INSERT INTO things (raw) VALUES (convert_to(?, 'UTF8'))",
];
const IN_MYSQL: [&str; 3] = [
    "INSERT INTO things (words) VALUES (?)",
    "INSERT INTO things (doc) VALUES (JSON_OBJECT('a', ?))",
    "INSERT INTO things (raw) VALUES (?)",
];

#[tokio::test]
async fn no_file_whose_name_is_written_in_any_encoding_is_ever_proposed() {
    let seed = std::env::var("OFFCUT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    for (theirs, columns, inserts) in [
        (Theirs::postgres().await, "words text, doc jsonb, list text[], raw bytea", &IN_POSTGRES[..]),
        (Theirs::mysql().await, "words text, doc json, raw blob", &IN_MYSQL),
    ] {
        let (app, mut unnamed) = (App::on(theirs, Place::disk(), "").await, set_of([UNUSED]));
        app.theirs.run(&format!("CREATE TABLE things ({columns})")).await;
        for number in 0..1200 {
            let mut pieces = |most| {
                String::from_iter(
                    (0..random.random_range(0..most)).map(|_| *PIECES.choose(&mut random).unwrap()),
                )
            };
            let name = format!("{}n{number:04}{}.png", pieces(5).trim_start_matches('.'), pieces(5));
            let key = format!("media/photos/{name}");
            app.put_old([&key]).await;
            if number % 6 == 0 {
                unnamed.insert(key);
                continue;
            }
            let layers = 0..random.random_range(0..4);
            let value = layers.fold(name, |text, _| ENCODINGS.choose(&mut random).unwrap()(&text));
            app.theirs.run_with(inserts.choose(&mut random).unwrap(), &value).await;
        }
        app.set("").await;
        let proposed = with_action(&app.offcut.json("plan prod").await, "delete");
        assert_eq!((&proposed - &unnamed, &unnamed - &proposed), (set_of([]), set_of([])), "seed {seed}");
    }
}
