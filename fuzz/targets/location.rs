//! Two locations, one a line. Whatever can be deleted must be protected by its own spelling.

#![no_main]

use offcut_rules::location::{Overlap, overlap, readings};
use offcut_rules::root::{MAX_LOCATION_BYTES, Provider, Root, check_location};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, "a"));
    assert_eq!(overlap(first, second), overlap(second, first));
    assert_eq!(overlap(first, first), Overlap::Plain);
    for reading in readings(first) {
        let text = reading.as_str();
        assert!(text.ends_with('/') && text.len() < 2700, "the catalog cannot index {text:?}");
        assert!(!text.contains('\0'), "the catalog cannot store {text:?}");
        assert!(reading.ancestors().all(|ancestor| text.starts_with(ancestor) && ancestor != text));
    }

    let Ok(root) = Root::parse(first) else { return };
    assert_eq!(Root::parse(root.url()).as_ref(), Ok(&root));
    assert_ne!(overlap(first, root.url()), Overlap::None);

    let Ok(key) = root.key_of(second) else { return };
    let location = root.locate(&key);
    assert!(location.len() <= MAX_LOCATION_BYTES && check_location(&location).is_ok());
    assert_eq!(root.key_of(&location).as_ref(), Ok(&key));
    assert!(key.as_str().split('/').all(|part| part != ".." && part != "."));
    assert!(root.provider() != Provider::Local || !format!("/{key}").contains("//"));
    assert_eq!(overlap(root.url(), &location), Overlap::Plain);
    if let Ok(written) = root.join(second) {
        assert_ne!(overlap(&written, &location), Overlap::None);
    }
    if !root.shorten(&location).trim().is_empty() {
        assert_eq!(root.key_of(root.shorten(&location)), Ok(key));
    }
});
