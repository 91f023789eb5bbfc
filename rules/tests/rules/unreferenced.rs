//! Finding names in text, and the files that are derived from others.

use chrono::DateTime;
use offcut_rules::unreferenced::dangling::Likeness;
use offcut_rules::unreferenced::derived::{Pattern, as_derived, as_original};
use offcut_rules::unreferenced::families::Matchmaker;
use offcut_rules::unreferenced::mentions::{Mention, Names};
use offcut_rules::unreferenced::precedent::{Finding, Precedent};

fn mention(names: &[&str], value: impl AsRef<[u8]>) -> Option<Mention> {
    let mut all = Names::default();
    names.iter().for_each(|name| all.add(name));
    let mut mentions = all.into_mentions();
    mentions.read(0, value.as_ref(), drop);
    mentions.of(names[0])
}

#[test]
fn a_name_is_found_in_each_spelling_and_its_neighbour_is_not() {
    let spellings: [(&str, &[u8]); 23] = [
        ("my café.jpg", b"https://cdn.example.com/m/my%20caf%C3%A9.jpg?w=3"),
        ("my café.jpg", b"/resize?src=m%252Fmy%2Bcaf%25C3%25A9.jpg"),
        ("my café.jpg", br#"{"a": "m\/my caf\u00e9.jpg"}"#),
        ("my café.jpg", br#"{"{\"a\": \"my caf\\u00e9.jpg\"}"}"#),
        ("my café.jpg", b"<img alt='a & b' src=\"MY&nbsp;CAF&Eacute;.JPG\">"),
        ("my café.jpg", "my cafe\u{301}.jpg".as_bytes()),
        ("my café.jpg", "my cafÃ©.jpg".as_bytes()),
        ("my café.jpg", b"\x80\x04my caf\xe9.jpg\xff"),
        ("my café.jpg", br"my caf\303\251.jpg"),
        ("it's (1)_a.png", br"![x](it\'s \(1\)\_a.png)"),
        ("it's.png", b"a:1:{s:4:\"file\";s:8:\"it''s.png\";}"),
        ("😀.png", br"\ud83d\ude00.png"),
        ("100%41&amp;.png", b"100%2541%26amp%3B.png"),
        ("100%41&amp;.png", b"100%41&amp;amp;.png"),
        ("a.b", b"a\0.\0b\0"),
        ("報告書.pdf", "添付は報告書.pdfです".as_bytes()),
        ("41.png", b"50%41.png"),
        ("my long name.jpg", b"file: my long\n  name.jpg"),
        ("my café.jpg", b"file: \"my ca\\\n  f\\xE9.jpg\""),
        ("my café.jpg", b"src=3D\"my ca=\r\nf=C3=A9.jpg\""),
        ("my café.jpg", br"url(my\20 caf\e9 .jpg)"),
        ("my 猫.jpg", b"my%20%u732B.jpg"),
        ("my café.jpg", "été 猫: my cafÃ©.jpg".as_bytes()),
    ];
    for (name, value) in spellings {
        assert!(mention(&[name], value).is_some(), "{name} in {}", value.escape_ascii());
        assert!(mention(&[&format!("z{name}"), name], value).is_none(), "z{name}");
    }
    for length in [1, 3, 4, 63, 64, 65, 128, 1000] {
        let name = "n".repeat(length);
        assert!(mention(&[&name], &name).is_some() && mention(&[&name], &name[1..]).is_none(), "{length}");
    }
    assert!(mention(&["''"], "nothing").is_some());
}

#[test]
fn a_name_that_may_appear_by_chance_keeps_its_file_but_is_not_firm() {
    let is_firm = |names: &[&str], value| mention(names, value).unwrap().is_firm;
    assert!(is_firm(&["1.jpg"], "avatars/1.jpg") && is_firm(&["cat.jpg"], "see cat.jpg."));
    assert!(!is_firm(&["1.jpg"], "photo1.jpg") && !is_firm(&["1.jpg"], "photo 1.jpg"));
    assert!(!is_firm(&["1.jpg", "1.jpg"], "gallery/1.jpg") && !is_firm(&["cat.jpg"], "bobcat.jpg"));
}

#[test]
fn a_pattern_links_a_derived_file_to_its_original_and_to_no_other() {
    let is_derived = |pattern: &str, original, derived| {
        let patterns = [pattern.parse::<Pattern>().unwrap()];
        as_derived(&patterns, derived).contains(&as_original(&patterns, original)[0])
    };
    for (pattern, original, derived, other) in [
        (
            "{dir}/{stem}-*.{ext}",
            "2024/05/my-cat.JPG",
            "2024/05/my-cat-150x150.jpg",
            "2024/06/my-cat-1x1.jpg",
        ),
        ("{dir}/{stem}-*.{ext}", "a.b.png", "a.b-1.png", "a.b-1.jpg"),
        ("thumbs/{stem}_*", "x/a_b.png", "thumbs/a_b_small.webp", "thumbs/a_c_small.webp"),
        ("{dir}/{name}.*", "x/a.png", "x/a.png.50x50_q85.jpg", "x/a.pngs"),
        (
            "CACHE/images/{dir}/{stem}/*",
            "x/y/a.png",
            "CACHE/images/x/y/a/5f3.jpg",
            "CACHE/images/x/a/5f3.jpg",
        ),
        ("*/{name}", "a.png", "small/2x/a.png", "small/ba.png"),
    ] {
        assert!(is_derived(pattern, original, derived) && !is_derived(pattern, original, other), "{pattern}");
    }
    for wrong in ["{dir}/*.png", "{base}-*", "{dir}{stem}", "{stem", "*a*b*c*d*e*{stem}"] {
        assert!(wrong.parse::<Pattern>().is_err(), "{wrong}");
    }
}

#[test]
fn a_family_is_an_original_with_all_that_is_derived_from_it_or_from_those() {
    let patterns = ["{dir}/{stem}-*.{ext}", "thumbs/{stem}_*"].map(|pattern| pattern.parse().unwrap());
    let paths =
        ["thumbs/a-1_s", "x/a-2.png", "x/a-1.png", "x/b-1.png", "x/b-2.png", "x/a.png", "y/a-1.gif", "c"];
    let mut matchmaker = Matchmaker::new(&patterns, paths.len() as u32);
    (0..).zip(paths).for_each(|(file, path)| matchmaker.offer_derived(file, path));
    (0..).zip(paths).for_each(|(file, path)| matchmaker.offer_original(file, path));
    let families = matchmaker.into_families();
    assert_eq!(Vec::from_iter((0..8).map(|file| families.head(file))), [0, 0, 0, 3, 4, 0, 0, 7]);
    assert!(families.has_relatives(1) && !families.has_relatives(3));
}

#[test]
fn only_a_path_that_looks_like_an_uploads_is_reported_as_dangling() {
    let mut likeness = Likeness::default();
    likeness.add("media/photos/here.jpg", "photos");
    let dangling = |value: &str| {
        let (mut names, mut found) = (Names::default(), Vec::new());
        names.add("here.jpg");
        let note = |stretch| found.extend(likeness.path_in(value.as_bytes(), stretch).map(<[u8]>::to_vec));
        names.into_mentions().read(0, value.as_bytes(), note);
        Vec::from_iter(found.into_iter().map(|path| String::from_utf8(path).unwrap()))
    };
    assert_eq!(dangling("photos/gone.jpg"), ["photos/gone.jpg"]);
    assert_eq!(
        dangling(r#"<img src="/photos/here.jpg"><img src="/photos/gone.jpg?v=2">"#),
        ["/photos/gone.jpg"]
    );
    for value in ["https://example.com/other/a.jpg", "photos/a.com", "see a.jpg"] {
        assert_eq!(dangling(value), [""; 0]);
    }
}

#[test]
fn a_search_contradicts_the_last_if_its_database_differs_or_a_column_was_emptied() {
    let found = |database: &str, columns: &[(&str, u64)]| Finding {
        database: database.into(),
        files_in_use: columns.iter().map(|column| column.1).sum(),
        only_in: columns.iter().map(|(name, files)| (name.to_string(), *files)).collect(),
    };
    let time = DateTime::UNIX_EPOCH;
    let first = || found("app", &[("a", 100), ("b", 20)]);
    let after = |next| Precedent::default().after(first(), time, time).after(next, time, time);
    assert_eq!(after(found("app", &[("a", 100), ("renamed", 20)])).contradiction, None);
    assert_eq!(after(found("app", &[("a", 60), ("b", 1)])).contradiction, None);
    for wrong in
        [found("app", &[("a", 100)]), found("app", &[("a", 30), ("b", 20)]), found("copy", &[("a", 120)])]
    {
        assert!(after(wrong).after(first(), time, time).contradiction.is_some());
    }
}
