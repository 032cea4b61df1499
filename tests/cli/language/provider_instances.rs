//! Several instances of one provider, aliases, and configuration that reads nodes.

use crate::support::cloud::Cloud;
use crate::support::roots::assert_recorded;
use crate::support::specs::{PROVIDER, actions, apply, assert_settled, assert_state_lacks, record};

const EU: &str = "$eu: fault.#Provider & {$path: \"fault-provider\", directory: \"eu\"}\n";
const SITE: &str = r#"
    #Site: {
        provider!: fault.#Provider
        web: provider.#Resource.fault_thing & {name: "web"}
    }
"#;

#[test]
fn each_instance_has_its_own_configuration_and_key() {
    let first = "a: #Thing & {name: \"a\"}\n";
    let cloud = Cloud::applied(first);
    assert_eq!(record(&cloud, "a")["provider_key"], "fault");
    let both = format!("{first}{EU}b: $eu.#Resource.fault_thing & {{name: \"b\"}}");
    assert_eq!(cloud.change_to(&both), [""; 0]);
    assert!(cloud.exists("eu/things/b-1.json"));
    assert_eq!(record(&cloud, "a")["provider_key"], "fault.$fault");
    assert_eq!(record(&cloud, "b")["provider_key"], "fault.$eu");
    assert_settled(&cloud);

    cloud.specify(first);
    cloud
        .pravo("plan")
        .exits(1)
        .mentions("b: its record was written through the provider $eu");
    cloud.change_to(&format!("{first}{EU}"));
    assert!(!cloud.exists("eu/things/b-1.json"));
}

#[test]
fn a_definition_takes_its_provider_as_an_alias() {
    let cloud = Cloud::applied(&format!(
        "{EU}{SITE}here: #Site & {{provider: $fault}}\n\
         there: #Site & {{provider: $eu}}\n\
         more: $eu.#Resource.fault_thing & {{name: \"more\"}}"
    ));
    assert!(cloud.exists("cloud/things/web-1.json") && cloud.exists("eu/things/web-1.json"));
    assert_eq!(record(&cloud, "there.web")["provider_key"], "fault.$eu");
    cloud.write("eu/journal", "");
    cloud.pravo("plan --full").succeeds();
    assert_eq!(cloud.read("eu/journal").matches("configure").count(), 1);
}

#[test]
fn mistakes_with_providers_are_named() {
    let cloud = Cloud::specified("");
    let cases = [
        (
            format!("{SITE}here: #Site"),
            "provider here.provider was not supplied",
        ),
        (
            format!("{SITE}here: #Site & {{provider: $fault & {{token: \"t\"}}}}"),
            "it is an alias of the provider $fault, so it cannot set token",
        ),
        (
            "$fault: $version: \"1.0.0\"\n$b: fault.#Provider & {$version: \"2.0.0\"}".to_owned(),
            "a root runs one version",
        ),
        (
            "$fault: #Resource: fault_thing: name: =~\"^prod-\"\na: #Thing & {name: \"a\"}"
                .to_owned(),
            "^prod-",
        ),
    ];
    for (source, message) in cases {
        cloud.specify(&source);
        cloud.pravo("validate").exits(6).mentions(message);
    }
}

#[test]
fn a_configuration_can_read_a_resource() {
    let base = "base: #Thing & {name: \"base\"}\n\
        $inner: fault.#Provider & {$path: \"fault-provider\", directory: base.id}\n";
    let inner =
        |more: &str| format!("{base}a: $inner.#Resource.fault_thing & {{name: \"a\", {more}}}");
    let cloud = Cloud::specified(&inner("$import: \"a-1\""));
    cloud
        .pravo("plan")
        .exits(1)
        .mentions("a: it cannot be imported while the configuration of $inner is not known");
    cloud.change_to(&inner(""));
    assert!(cloud.exists("base-1/things/a-1.json"));
    assert_eq!(record(&cloud, "a")["dependencies"][0], "base");
    assert_settled(&cloud);

    // The old object is destroyed where it is, not where the provider will point.
    cloud.specify(base);
    cloud
        .pravo("apply --auto-approve --replace base")
        .succeeds();
    assert!(!cloud.exists("base-1/things/a-1.json"));

    cloud.change_to(&inner(""));
    cloud.pravo("destroy --auto-approve").succeeds();
    assert!(!cloud.exists("base-2/things/a-1.json"));
    assert_recorded(&cloud, &[]);
}

#[test]
fn new_credentials_are_neither_stored_nor_a_change() {
    let mut cloud = Cloud::specified(
        r#"secret: pravo.#SecretEnv & {name: "TOKEN"}
        $fault: token: secret.value
        a: #Thing & {name: "a"}"#,
    );
    cloud.set_variable("TOKEN", "hunter2");
    apply(&cloud);
    assert_eq!(cloud.read("cloud/token"), "hunter2");
    assert_state_lacks(&cloud, "hunter2");
    cloud.set_variable("TOKEN", "hunter3");
    cloud
        .pravo("plan -v --detailed-exitcode")
        .succeeds()
        .omits("provider started");
    cloud.pravo("destroy --auto-approve").succeeds();
    assert_eq!(cloud.read("cloud/token"), "hunter3");
}

#[test]
fn new_settings_are_put_to_the_provider_until_they_are_applied() {
    let thing = "a: #Thing & {name: \"a\"}";
    let with_directory = |name: &str| PROVIDER.replace("\"cloud\"", name) + thing;
    let cloud = Cloud::applied(thing);
    cloud.specify_with_providers(&with_directory("\"./cloud\""));
    cloud
        .pravo("plan --detailed-exitcode")
        .succeeds()
        .mentions("planned 0 of 1, 1 unchanged and skipped, 1 refreshed");
    cloud.pravo("plan -v").succeeds().omits("provider started");

    cloud.specify(thing);
    cloud.inject("plan a", "output=new");
    for _ in 0..2 {
        assert_eq!(actions(&cloud, ""), ["update a"]);
    }
    apply(&cloud);
    assert_settled(&cloud);
}

#[test]
fn a_plan_against_the_wrong_place_does_no_lasting_harm() {
    let thing = "a: #Thing & {name: \"a\", $lifecycle: refresh: \"never\"}";
    let cloud = Cloud::applied(thing);
    cloud.specify_with_providers(&(PROVIDER.replace("\"cloud\"", "\"wrong\"") + thing));
    assert_eq!(actions(&cloud, ""), ["create a"]);
    cloud.specify(thing);
    assert_eq!(actions(&cloud, ""), [""; 0]);
}

#[test]
fn another_source_takes_records_over_only_when_told_to() {
    let thing = "a: #Thing & {name: \"a\"}\n";
    let cloud = Cloud::applied(thing);
    let mut node = cloud.node("a");
    node["record"]["provider"] = "pravo.test/former/fault".into();
    cloud.write_state(".", "nodes/a.json", node.to_string().as_bytes());
    cloud
        .pravo("plan")
        .exits(1)
        .mentions(r#"add $from: "pravo.test/former/fault""#);
    let moved = format!("{thing}$fault: $from: \"pravo.test/former/fault\"");
    assert_eq!(cloud.change_to(&moved), [""; 0]);
    assert_eq!(record(&cloud, "a")["provider"], "pravo.test/pravo/fault");
}
