//! The host against this provider, over protocol 6.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use pravo_providers::{
    Action, Error, Executable, Family, ImportKey, LaunchOptions, MoveRequest, Object, Operation,
    Outcome, PlanOptions, PlannedChange, Provider, ProviderSchema, Schema, SchemaCache, Source,
    StoredObject, Value, apply_change, call_function, import, incompatibilities, launch,
    move_object, open_ephemeral, plan_change, plan_destroy, read_data, refresh, upgrade,
};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

struct Host {
    provider: Arc<dyn Provider>,
    schema: ProviderSchema,
    directory: TempDir,
}

fn source() -> Source {
    "pravo.test/pravo/fault".parse().unwrap()
}

fn value(json: Json) -> Value {
    Value::from_plain_json(&json).unwrap()
}

#[track_caller]
fn done(outcome: Outcome) -> Object {
    match outcome {
        Outcome::Done(Some(object)) => object,
        other => panic!("{other:?}"),
    }
}

impl Host {
    async fn unconfigured() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let executable = Executable::from_path(
            &source(),
            Path::new(env!("CARGO_BIN_EXE_pravo-test-provider")),
        )
        .unwrap();
        let cached = SchemaCache::new(directory.path())
            .get_or_fetch(&executable, LaunchOptions::default())
            .await
            .unwrap();
        let schema = cached.load_all().unwrap();
        let options = LaunchOptions {
            working_dir: Some(directory.path().to_owned()),
            schema: Some(cached.into()),
            ..Default::default()
        };
        Self {
            provider: launch(&executable.path, options).await.unwrap(),
            schema,
            directory,
        }
    }

    async fn start() -> Self {
        let host = Self::unconfigured().await;
        host.provider
            .configure(&host.schema.provider.conform(Value::Null).unwrap())
            .await
            .unwrap();
        host
    }

    fn thing(&self) -> &Schema {
        &self.schema.resources["fault_thing"]
    }

    fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join("cloud").join(name)
    }

    fn set_fault(&self, name: &str, words: &str) {
        fs::create_dir_all(self.file("faults")).unwrap();
        fs::write(self.file("faults").join(name), words).unwrap();
    }

    fn journal(&self) -> String {
        fs::read_to_string(self.file("journal")).unwrap_or_default()
    }

    async fn wait_for(&self, line: &str) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while !self.journal().contains(line) {
            assert!(
                Instant::now() < deadline,
                "{line:?} is not in\n{}",
                self.journal()
            );
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    async fn plan(&self, prior: Option<&Object>, config: Json) -> Result<PlannedChange, Error> {
        let config = self.thing().block.conform(value(config))?;
        plan_change(
            &*self.provider,
            self.thing(),
            prior,
            &config,
            &PlanOptions::default(),
        )
        .await
    }

    async fn apply(&self, prior: Option<&Object>, config: Json) -> Outcome {
        let planned = &self.plan(prior, config.clone()).await.unwrap().planned;
        let config = &self.thing().block.conform(value(config)).unwrap();
        let operation = prior.map_or(Operation::Create { planned, config }, |prior| {
            Operation::Update {
                prior,
                planned,
                config,
            }
        });
        apply_change(&*self.provider, self.thing(), operation)
            .await
            .value
    }

    async fn destroy(&self, object: &Object) -> Outcome {
        let prior = &plan_destroy(&*self.provider, self.thing(), object)
            .await
            .unwrap()
            .value;
        apply_change(&*self.provider, self.thing(), Operation::Delete { prior })
            .await
            .value
    }
}

#[tokio::test]
async fn a_thing_is_created_updated_and_destroyed() {
    let host = Host::start().await;
    let config = |name, value| json!({"name": name, "value": value, "password": "hunter2", "settings": {"size": 0.1}, "rule": [{"port": 443}, {"port": 80}]});
    let created = done(host.apply(None, config("a", "1")).await);
    let stored = created.to_stored(host.thing()).unwrap();
    assert_eq!(
        stored.attributes["settings"],
        json!({"size": 0.1, "tier": "standard"})
    );
    assert_eq!(
        (&stored.attributes["output"], &stored.attributes["password"]),
        (&json!("a:1"), &Json::Null)
    );
    assert_eq!(
        stored.identity.as_ref().unwrap().attributes,
        json!({"id": "a-1"})
    );
    assert_eq!(
        fs::read_to_string(host.file("passwords/a-1")).unwrap(),
        "hunter2"
    );
    assert_eq!(
        upgrade(&*host.provider, host.thing(), &stored)
            .await
            .unwrap()
            .value,
        created
    );
    assert_eq!(
        refresh(&*host.provider, host.thing(), &created)
            .await
            .unwrap()
            .value
            .as_ref(),
        Some(&created)
    );

    for (name, value, action) in [
        ("a", "1", Action::NoOp),
        ("a", "2", Action::Update),
        ("b", "1", Action::Replace),
    ] {
        assert_eq!(
            host.plan(Some(&created), config(name, value))
                .await
                .unwrap()
                .action,
            action
        );
    }
    let updated = done(host.apply(Some(&created), config("a", "2")).await);
    assert_eq!(updated.value.get("output"), Some(&"a:2".into()));
    assert_eq!(host.destroy(&updated).await, Outcome::Done(None));
    assert_eq!(
        refresh(&*host.provider, host.thing(), &updated)
            .await
            .unwrap()
            .value,
        None
    );

    let journal = host.journal();
    let finished: Vec<_> = journal
        .lines()
        .filter_map(|line| line.strip_suffix(" a done"))
        .filter(|call| *call != "plan")
        .collect();
    assert_eq!(
        finished,
        ["create", "read", "update", "plan-delete", "delete", "read"]
    );
}

#[tokio::test]
async fn failures_say_what_is_left_and_a_file_mends_them() {
    let host = Host::start().await;
    let config =
        json!({"name": "a", "faults": {"create": "fail", "update": "fail", "delete": "fail"}});
    let refused = host.apply(None, config.clone()).await;
    assert!(
        matches!(&refused, Outcome::Refused(error) if error.to_string() == "Injected failure: create a"),
        "{refused:?}"
    );
    assert!(!host.file("things").exists());

    host.set_fault("create", "partial");
    let Outcome::Failed { object, .. } = host.apply(None, config.clone()).await else {
        panic!("no partial state")
    };
    assert_eq!(
        (object.value.get("id"), object.value.get("output")),
        (Some(&"a-1".into()), Some(&Value::Null))
    );
    assert!(matches!(
        host.apply(Some(&object), config.clone()).await,
        Outcome::Unknown(_)
    ));
    assert!(matches!(host.destroy(&object).await, Outcome::Unknown(_)));
    host.set_fault("a.delete", "partial");
    assert!(matches!(
        host.destroy(&object).await,
        Outcome::Failed { .. }
    ));

    host.set_fault("a.create", "");
    assert_eq!(
        done(host.apply(None, config).await).value.get("id"),
        Some(&"a-2".into())
    );
}

#[tokio::test]
async fn a_crash_leaves_the_result_unknown_and_shows_the_last_words() {
    for (fault, exists) in [("crash", false), ("crash-after", true)] {
        let host = Host::start().await;
        let Outcome::Unknown(error) = host
            .apply(None, json!({"name": "a", "faults": {"create": fault}}))
            .await
        else {
            panic!("the result is known");
        };
        let expected = "the provider crashed during ApplyResourceChange (exit status: 2); its last output was:\n  panic: injected crash in create a";
        assert_eq!(error.to_string(), expected);
        assert_eq!(host.file("things/a-1.json").exists(), exists);
        assert!(matches!(
            host.plan(None, json!({"name": "b"})).await,
            Err(Error::Call(_))
        ));
        host.provider.shutdown().await;
    }
}

#[tokio::test]
async fn calls_overlap_and_answer_a_stop_each_in_its_own_way() {
    let host = Host::start().await;
    let create = |name| {
        host.apply(
            None,
            json!({"name": name, "faults": {"create": format!("gate=go on-stop={name}")}}),
        )
    };
    let interrupt = async {
        for name in ["partial", "fail", "ignore"] {
            host.wait_for(&format!("create {name} start")).await;
        }
        host.provider.stop().await.unwrap();
        host.wait_for("create partial stopped").await;
        host.wait_for("create fail stopped").await;
        assert!(!host.journal().contains("create ignore done"));
        fs::write(host.file("go"), "").unwrap();
    };
    let outcomes = tokio::join!(
        create("partial"),
        create("fail"),
        create("ignore"),
        interrupt
    );
    assert!(
        matches!(
            outcomes,
            (
                Outcome::Failed { .. },
                Outcome::Unknown(_),
                Outcome::Done(_),
                ()
            )
        ),
        "{outcomes:?}"
    );
}

#[tokio::test]
async fn a_slow_and_noisy_provider_finishes() {
    let host = Host::start().await;
    let started = Instant::now();
    done(
        host.apply(
            None,
            json!({"name": "a", "faults": {"create": "noisy sleep=300"}}),
        )
        .await,
    );
    assert!(started.elapsed() >= Duration::from_millis(300));
}

#[tokio::test]
async fn plans_change_and_break_the_rules_on_request() {
    let host = Host::start().await;
    let config = || json!({"name": "a", "value": "1"});
    let object = done(host.apply(None, config()).await);
    let plan_with = async |words| {
        host.set_fault("a.plan", words);
        host.plan(Some(&object), config()).await
    };

    let (first, second) = (
        plan_with("output=x").await.unwrap(),
        plan_with("output=y warn").await.unwrap(),
    );
    assert_eq!(
        incompatibilities(host.thing(), &first.planned.value, &second.planned.value),
        ["output".parse().unwrap()]
    );
    assert_eq!(second.warnings[0].to_string(), "Injected warning: plan a");
    assert_eq!(plan_with("replace").await.unwrap().action, Action::Replace);
    assert!(matches!(
        plan_with("inconsistent").await,
        Err(Error::Contract(_))
    ));
    assert_eq!(
        plan_with("inconsistent legacy").await.unwrap().action,
        Action::Update
    );

    host.set_fault("b.create", "inconsistent");
    assert!(matches!(
        host.apply(None, json!({"name": "b"})).await,
        Outcome::Failed {
            error: Error::Contract(_),
            ..
        }
    ));
}

#[tokio::test]
async fn diagnostics_keep_their_paths() {
    let host = Host::unconfigured().await;
    let error = host
        .provider
        .configure(&value(json!({"directory": ""})))
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "Invalid directory (at directory): It cannot be empty."
    );
    let error = host
        .plan(None, json!({"name": "a", "faults": {"read": "explode"}}))
        .await
        .unwrap_err();
    assert_eq!(error.path(), Some(&"faults".parse().unwrap()));
}

#[tokio::test]
async fn old_records_are_upgraded_imported_and_moved() {
    let host = Host::start().await;
    let (provider, schema) = (&*host.provider, host.thing());
    let object = done(host.apply(None, json!({"name": "a", "value": "1"})).await);

    let stored: StoredObject = serde_json::from_value(json!({
        "schema_version": 0,
        "attributes": {"id": "a-1", "name": "a", "content": "1", "output": "a:1"},
        "private": "YXBwbGllZA==",
        "identity": {"schema_version": 0, "attributes": {"thing": "a-1"}},
    }))
    .unwrap();
    assert_eq!(
        upgrade(provider, schema, &stored).await.unwrap().value,
        object
    );

    for key in [
        ImportKey::Id("a-1"),
        ImportKey::Identity(&value(json!({"id": "a-1"}))),
    ] {
        assert_eq!(
            import(provider, schema, key).await.unwrap().value.as_ref(),
            Some(&object)
        );
    }
    assert_eq!(
        import(provider, schema, ImportKey::Id("absent"))
            .await
            .unwrap()
            .value,
        None
    );

    let moved = move_object(
        provider,
        schema,
        MoveRequest {
            source: &source(),
            type_name: "old_thing",
            stored: &stored,
        },
    )
    .await
    .unwrap();
    assert_eq!(
        refresh(provider, schema, &moved.value).await.unwrap().value,
        Some(object)
    );
}

#[tokio::test]
async fn a_lookup_reads_and_a_token_is_opened_renewed_and_closed() {
    let host = Host::start().await;
    done(host.apply(None, json!({"name": "a", "value": "1"})).await);
    let lookup = &host.schema.data_sources["fault_lookup"];
    let found = read_data(
        &*host.provider,
        lookup,
        &lookup.block.conform(value(json!({"name": "a"}))).unwrap(),
    )
    .await
    .unwrap();
    assert_eq!(
        found.value.to_plain_json(),
        json!({"directory": null, "id": "a-1", "name": "a", "value": "1"})
    );

    let schema = &host.schema.ephemerals["fault_token"];
    let config = schema
        .block
        .conform(value(json!({"name": "t", "renew_after_ms": 600_000})))
        .unwrap();
    let (token, lease) = open_ephemeral(&*host.provider, schema, &config)
        .await
        .unwrap()
        .value;
    assert_eq!(token.get("value"), Some(&"token-for-t".into()));
    assert!(lease.renew_at > Some(SystemTime::now()));
    let renewed = host
        .provider
        .renew_ephemeral(schema, &lease)
        .await
        .unwrap()
        .value;
    assert!(renewed.renew_at > lease.renew_at);
    host.provider
        .close_ephemeral(schema, &renewed)
        .await
        .unwrap();
    assert!(
        host.journal()
            .ends_with("renew t done\nclose t start\nclose t done\n")
    );
}

#[tokio::test]
async fn a_function_needs_no_configuration_and_waits_for_unknowns() {
    let host = Host::unconfigured().await;
    for (arguments, expected) in [
        (json!(["-", "a", 1]), Ok("a-1".into())),
        (json!(["-", {"$unknown": true}]), Ok(Value::Unknown)),
        (
            json!([]),
            Err("args: join takes at least 1 argument, not 0"),
        ),
        (json!([null]), Err("args[0]: separator must not be null")),
        (
            json!(["-", []]),
            Err("args[1]: expected a string, found a list"),
        ),
        (
            json!(["-", "a", ""]),
            Err("Call to join failed (at args[2]): expected a string that is not empty"),
        ),
    ] {
        let arguments = value(arguments).as_list().unwrap().to_vec();
        let result =
            call_function(&*host.provider, &host.schema.functions["join"], arguments).await;
        assert_eq!(
            result.map_err(|error| error.to_string()),
            expected.map_err(str::to_owned)
        );
    }
}

/// The host and this provider share their messages, so a wrong field number would pass every test above.
#[test]
fn opentofu_understands_the_same_messages() {
    // Cargo runs a test in its package's directory. A relative PRAVO_TOOLS starts at the repository.
    let repository = std::env::current_dir().unwrap().join("../..");
    let tools = std::env::var_os("PRAVO_TOOLS").filter(|path| !path.is_empty());
    let tofu = repository
        .join(tools.unwrap_or_else(|| ".tools".into()))
        .join("bin/tofu");
    assert!(
        tofu.exists(),
        "{} is missing; run scripts/test, or set PRAVO_TOOLS",
        tofu.display()
    );

    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_pravo-test-provider"),
        root.join("terraform-provider-fault"),
    )
    .unwrap();
    let overrides = format!(
        "provider_installation {{\n dev_overrides {{\n \"pravo.test/pravo/fault\" = {root:?}\n }}\n}}\n"
    );
    fs::write(root.join("tofurc"), overrides).unwrap();
    fs::write(root.join("main.tf"), include_str!("opentofu.tf")).unwrap();
    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new(&tofu);
        // A developer's own settings, such as TF_CLI_ARGS, must not reach this run.
        command
            .env_clear()
            .env("HOME", root)
            .env("TF_CLI_CONFIG_FILE", root.join("tofurc"))
            .env("TF_DISABLE_PLUGIN_TLS", "1");
        let output = command.args(arguments).current_dir(root).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };

    run(&["apply", "-auto-approve"]);
    let read = |file| fs::read_to_string(root.join(file)).unwrap();
    let state: Json = serde_json::from_str(&read("terraform.tfstate")).unwrap();
    assert_eq!(state["outputs"]["joined"]["value"], "a-1/a:1/standard");
    assert_eq!(read("cloud/passwords/a-1"), "token-for-t");
    assert!(!read("terraform.tfstate").contains("token-for-t"));
    run(&["destroy", "-auto-approve"]);
    assert!(read("cloud/journal").contains("delete a done"));
}

#[tokio::test]
async fn a_provider_is_asked_again_only_about_what_it_has_not_accepted_since_it_was_configured() {
    let host = Host::unconfigured().await;
    let validate = async |family, name: &str| {
        let config = host.thing().block.conform(value(json!({"name": name})));
        (host
            .provider
            .validate(family, host.thing(), &config.unwrap()))
        .await
    };
    validate(Family::Resource, "early").await.unwrap();
    let settings = host.schema.provider.conform(Value::Null).unwrap();
    host.provider.configure(&settings).await.unwrap();
    validate(Family::Resource, "good").await.unwrap();
    validate(Family::Resource, "not good").await.unwrap_err();

    // From here on, each question that is put to the provider fails.
    host.provider.shutdown().await;
    validate(Family::Resource, "good").await.unwrap();
    for (family, name) in [
        (Family::Resource, "early"),
        (Family::Resource, "not good"),
        (Family::Resource, "other"),
        (Family::DataSource, "good"),
    ] {
        let answer = validate(family, name).await;
        assert!(matches!(answer, Err(Error::Call(_))), "{name}: {answer:?}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_timers_of_a_provider_may_be_a_millisecond_late() {
    let host = Host::start().await;
    host.set_fault("create", "helper=report");
    fs::write(host.file("report"), "cat /proc/self/timerslack_ns > slack").unwrap();
    done(host.apply(None, json!({"name": "web"})).await);
    assert_eq!(fs::read_to_string(host.file("slack")).unwrap(), "1000000\n");
}
