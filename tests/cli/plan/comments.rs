//! `show --markdown`, which prints a plan as a pull request comment.

use pravo_harness::Backend::Directory;

use crate::support::cloud::Cloud;
use crate::support::roots::json_values;

#[test]
fn values_cannot_break_out_of_a_comment_or_command_a_runner() {
    let value = r#"value: "\n````\n# Approved <img src=x> \u001b[2J\n::error::x ##[group]""#;
    let cloud = Cloud::new(Directory, &[("web", value)]);
    cloud
        .shell("pravo plan --out up.plan --reason $'```\\n::stop-commands::x'")
        .succeeds()
        .omits("##[")
        .omits("\x1b");
    let comment = cloud
        .pravo("show up.plan --markdown")
        .succeeds()
        .omits("##[")
        .omits("\x1b")
        .stdout;
    let mut fence: Option<&str> = None;
    for line in comment.lines() {
        assert!(!line.trim_start().starts_with("::"), "{comment}");
        let ticks = &line[..line.len() - line.trim_start_matches('`').len()];
        match fence {
            Some(open) if line.contains(open) => {
                assert_eq!(line, open, "{comment}");
                fence = None;
            }
            Some(_) => {}
            None if ticks.len() >= 3 => fence = Some(ticks),
            None => assert!(
                !line.contains("Approved") && !line.contains("stop-commands"),
                "{comment}"
            ),
        }
    }
    assert!(fence.is_none() && comment.contains("Approved"), "{comment}");
    assert!(
        comment.starts_with("### Plan: 1 to add, 0 to change, 0 to destroy."),
        "{comment}"
    );
    let document = json_values(&cloud.pravo("show up.plan --json").omits("##[").stdout).remove(0);
    assert!(
        document["plan"]["changes"][0]["after"]["value"]
            .as_str()
            .unwrap()
            .ends_with("::error::x ##[group]")
    );
}

#[test]
fn a_comment_fits_and_keeps_what_destroys() {
    let cloud = Cloud::new(Directory, &[("zulu", "")]);
    cloud.pravo("apply --auto-approve").succeeds();
    let fields = format!("value: \"{}\"", "é".repeat(3000));
    let names: Vec<String> = (0..150).map(|index| format!("a{index}")).collect();
    cloud.declare(
        &names
            .iter()
            .map(|name| (&**name, &*fields))
            .collect::<Vec<_>>(),
    );
    cloud.pravo("plan --out big.plan").succeeds();
    let comment = cloud.pravo("show big.plan --markdown").succeeds();
    let comment = comment
        .mentions("# zulu (fault_thing) will be destroyed")
        .mentions("Cut short or left out");
    assert!(comment.stdout.len() < 65_536);
}
