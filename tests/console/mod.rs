//! The web console, in Chromium. Each test is the Python function of its name, which gets a catalog and a Redis.

use std::path::Path;

use crate::harness::instance::{Instance, outcome};
use crate::harness::place::Place;

async fn play(offcut: &Instance, file: &str, scenario: &str) {
    offcut.redis();
    let mut python = offcut.program("python3");
    python.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/console/play.py"));
    let passed_on = ["NODE_LIBRARIES", "CONSOLE_PICTURES"];
    python
        .args([file, scenario])
        .envs(std::env::vars().filter(|(name, _)| passed_on.contains(&name.as_str())));
    let played = outcome(python).await;
    assert_eq!(played.code, 0, "{}{}", played.stdout, played.stderr);
}

macro_rules! scenarios {
    ($($file:ident: $($scenario:ident)*;)*) => {$($(
        #[tokio::test]
        async fn $scenario() {
            play(&Instance::new().await, stringify!($file), stringify!($scenario)).await;
        }
    )*)*};
}

scenarios! {
    access:
        a_session_needs_a_token_hides_its_cookie_and_ends_when_the_token_is_revoked
        each_role_has_the_rights_that_the_api_gives_it_and_no_forged_form_acts
        a_scoped_token_sees_nothing_of_another_environment_and_markup_stays_text;
    runs:
        a_held_run_is_reviewed_approved_by_keyboard_and_undone
        a_slow_plan_shows_its_progress_and_a_stale_one_deletes_no_more_than_it_showed;
    choices:
        exactly_the_chosen_leftovers_and_trash_are_deleted_or_restored
        a_policy_is_previewed_before_it_is_saved_and_the_log_is_filtered_and_exported;
    screens:
        every_screen_passes_axe_and_fits_wide_and_narrow_in_light_and_dark
        the_demo_and_dev_say_how_to_get_in;
}

#[tokio::test]
async fn a_site_shows_its_chains_and_classes_and_is_found_held_and_retired() {
    let (offcut, place) = (Instance::new().await, Place::minio().await);
    offcut.create("cloud", &place, "--class cool=REDUCED_REDUNDANCY").await;
    place.put_many(["old.tar", "new.tar"], vec![0; 1 << 20]).await;
    play(&offcut, "sites", "a_site_shows_its_chains_and_classes_and_is_found_held_and_retired").await;
}
