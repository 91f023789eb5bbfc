use serde_json::{Value, json};

use super::{Site, THREE_DUE};
use crate::harness::{
    instance::{Instance, outcome},
    place::Place,
};

const HOSTILE: &str = "<script>alert(1)</script><img src=x.png><b>\"&amp;\u{1b}[31m\u{202e}";
const AS_TEXT: &str = "<script>alert(1)</script><img src=x.png><b>\"&amp;\\u{1b}[31m\\u{202e}";

/// What Chromium shows, wide and narrow, light and dark.
async fn views(instance: &Instance) -> Vec<Value> {
    instance.ok("report --html report.html").await;
    let mut browser = instance.program("python3");
    browser.args(["-c", include_str!("browser.py"), "report.html"]);
    let seen = outcome(browser).await;
    let views = seen.json().as_array().unwrap().clone();
    assert_eq!(views.len(), 4);
    for view in &views {
        assert_eq!((&view["errors"], &view["requests"]), (&json!([]), &json!([])));
        assert_eq!(
            (&view["scrolls_sideways"], &view["foreign_elements"]),
            (&json!(false), &json!(0)),
            "{view}"
        );
    }
    views
}

#[tokio::test]
async fn the_page_shows_its_chart_fetches_nothing_and_keeps_a_sites_name_as_text() {
    let (instance, place) = (Instance::new().await, Place::disk());
    instance.create("prod", &place, "").await;
    Site::new("prod", &"long".repeat(50)).fill(&instance, &place, THREE_DUE).await;
    // It has stopped, so it is also named among what needs attention.
    Site { folder: "odd", ..Site::new("prod", HOSTILE) }.fill(&instance, &place, [8, 9]).await;
    instance.ok("run prod --inline --yes").await;

    let views = views(&instance).await;
    for view in &views {
        let [chart] = &view["charts"].as_array().unwrap()[..] else { panic!("not one chart: {view}") };
        assert!(chart.as_f64().unwrap() > view["width"].as_f64().unwrap() * 0.75, "{view}");
        let [with, without] = &view["lines"].as_array().unwrap()[..] else { panic!("not two lines: {view}") };
        assert!(with != without && with != "none" && without != "none", "{view}");
        assert_eq!(view["text"].as_str().unwrap().matches(AS_TEXT).count(), 2, "{view}");
    }
    assert_ne!(views[0]["background"], views[1]["background"]);
    assert_ne!(views[0]["lines"], views[1]["lines"]);

    let site = shlex::try_quote(HOSTILE).unwrap();
    for line in ["report".to_owned(), format!("plan prod --site {site}")] {
        let text = instance.ok(&line).await;
        assert!(text.contains(AS_TEXT) && !text.contains(['\u{1b}', '\u{202e}']), "{text}");
    }
    assert_eq!(instance.json("report").await["largest_sites"][0]["site"].as_str().unwrap().len(), 200);
    assert_eq!(instance.json("report").await["largest_sites"][1]["site"], HOSTILE);
}

#[tokio::test]
async fn an_empty_instance_says_how_to_begin() {
    let instance = Instance::new().await;
    for view in views(&instance).await {
        let text = view["text"].as_str().unwrap();
        assert!(
            text.contains("Nothing has been deleted yet") && text.contains("offcut env create"),
            "{text}"
        );
    }
    assert!(instance.ok("report").await.contains("offcut env create"));
    let report = instance.json("report").await;
    assert_eq!((&report["bytes_deleted"], &report["days"]), (&json!(0), &json!([])));
    instance.fails(1, "report --html missing/report.html", "cannot write the report to missing").await;
}

#[tokio::test]
async fn the_demo_ends_by_writing_a_page_that_says_its_data_is_made_up() {
    let instance = Instance::new().await;
    assert!(instance.ok("demo --sites 2").await.contains("offcut-demo.html"));
    let page = std::fs::read_to_string(instance.dir.join("offcut-demo.html")).unwrap();
    for part in ["Sample data from offcut demo", "Cleanup has deleted", "<svg"] {
        assert!(page.contains(part), "the page lacks {part}");
    }
}
